/* tally's own layout. Every line but the functions' rows begins with #, so scripts can drop them.
 */
#include "base/text.h"
#include "base/escape.h"
#include "model/profile/summary.h"
#include "symbols/image/demangle.h"
#include "views/report/report.h"
#include "views/report/tree.h"

enum {
    LEAST_NAME = 24,     /* columns, however narrow the terminal */
    LEAST_LINES = 5,     /* of the table and of the tree, however low */
    OTHER_LINES = 8,     /* headings, and the prompt that follows */
    OTHER_COLUMNS = 32,  /* of a row, beside its file and name */
    TREE_COLUMNS = 11,   /* of a line of the tree, before its margin */
    TREE_PER_MILLE = 10, /* the least branch, unless a limit is given */
};

void report_comment(const struct look *look, enum style style, const char *text, struct buf *out)
{
    buf_puts(out, "# ");
    look_text(look, style, text, out);
    buf_putc(out, '\n');
}

void report_cut(const struct budget *budget, const struct look *look, struct buf *out)
{
    if (budget->cut)
        report_comment(look, STYLE_WARNING, "note: " BUDGET_NOTE, out);
}

void report_header(const string_vec *header, const struct look *look, struct buf *out)
{
    buf_puts(out, "# ========\n");
    vec_each(line, header)
        report_comment(look, STYLE_PLAIN, *line, out);
    buf_puts(out, "# ========\n#\n");
}

void report_preface(const struct profile *profile, const struct report_options *options,
                    struct buf *out)
{
    const struct look *look = &options->look;
    GUARD(buf_fini) struct buf line = {0};
    if (options->header)
        report_header(&profile->header, look, out);
    summary_origin(profile, &line);
    report_comment(look, STYLE_FAINT, buf_text(&line), out);
    buf_clear(&line);
    summary_trust(profile,
                  options->event == EVERY_EVENT ? profile_next_event(profile, 0) : options->event,
                  &line);
    report_comment(look, STYLE_PLAIN, buf_text(&line), out);
    vec_each(note, &profile->notes.lines) {
        buf_clear(&line);
        buf_printf(&line, "note: %s", *note);
        report_comment(look, STYLE_WARNING, buf_text(&line), out);
    }
}

struct page {
    const struct report_options *options;
    struct costs costs;
    size_t name_width; /* 0 for any */
    struct buf line, margin;
};

static void page_fini(struct page *page)
{
    costs_fini(&page->costs);
    buf_fini(&page->line);
    buf_fini(&page->margin);
}

/* In so many columns, or with 0 in any number. */
static void add_name(const struct function *function, size_t columns, struct buf *out)
{
    const char *before = function->kind == FUNCTION_THREAD ? "thread " : "";
    const char *after = function->inlined ? " (inlined)" : "";
    buf_puts(out, before);
    if (columns)
        name_fit(function->name, columns - strlen(before) - strlen(after), out);
    else
        escape_terminal(out, function->brief);
    buf_puts(out, after);
}

/* What the terminal leaves for a name. */
static size_t columns_left(const struct page *page, size_t taken)
{
    unsigned width = page->costs.profile->keep & KEEP_PARAMETERS ? 0 : page->options->width;
    return width ? max_u64(width, taken + LEAST_NAME) - taken : 0;
}

enum field {
    SELF,
    TOTAL,
    SAMPLES,
    FILE_NAME,
    MODE,
    NAME,
};

static struct table_value get(void *context, size_t index, int field, struct buf *scratch)
{
    const struct page *page = context;
    const struct cost *row = &page->costs.rows.items[index];
    const struct function *function = &page->costs.profile->functions.items[row->function];
    switch (field) {
    case SELF:
        return value_styled(value_real(percent_of(row->self, page->costs.period), 2),
                            row->self ? STYLE_STRONG : STYLE_FAINT);
    case TOTAL:
        return value_real(percent_of(row->total, page->costs.period), 2);
    case SAMPLES:
        return value_whole(row->samples);
    case FILE_NAME:
        return value_styled(value_text(function->file), STYLE_FAINT);
    case MODE:
        return value_styled(value_text(!*function->file      ? ""
                                       : function->in_kernel ? "[k]"
                                                             : "[.]"),
                            STYLE_FAINT);
    default:
        add_name(function, page->name_width, scratch);
        return value_text(buf_text(scratch));
    }
}

static void add_table(struct page *page, size_t most_rows, struct buf *out)
{
    const struct report_options *options = page->options;
    struct costs *costs = &page->costs;
    /* Time off the CPU is the callers' own doing, so there the totals say more. */
    costs_sort(costs, !options->no_children && profile_is_wall(costs->profile));
    size_t kept = 0;
    size_t taken = OTHER_COLUMNS;
    vec_each(row, &costs->rows) {
        uint64_t period = options->no_children ? row->self : row->total;
        if ((options->no_children && !row->samples) ||
            percent_of(period, costs->period) < options->percent_limit)
            continue;
        const char *file = costs->profile->functions.items[row->function].file;
        taken = kept < most_rows ? max_u64(taken, OTHER_COLUMNS + strlen(file)) : taken;
        costs->rows.items[kept++] = *row;
    }
    costs->rows.len = kept;
    page->name_width = columns_left(page, taken);
    struct table table = {get, page, min_u64(kept, most_rows)};
    table_add(&table, (struct column){SELF, .title = "#   Self", .suffix = "%", .right = true});
    if (!options->no_children)
        table_add(&table,
                  (struct column){TOTAL, .title = "   Total", .suffix = "%", .right = true});
    table_add(&table, (struct column){SAMPLES, .title = "Samples", .right = true});
    table_add(&table, (struct column){FILE_NAME, .title = " File", .prefix = " "});
    table_add(&table, (struct column){MODE});
    table_add(&table, (struct column){NAME, .title = "Function"});
    struct look titled = options->look;
    titled.titles = true;
    if (table.rows)
        table_to_text(&table, &titled, out);
    if (table.rows < kept)
        buf_printf(out, "# and %zu more, which --percent-limit 0 shows\n", kept - table.rows);
}

static bool is_only_child(const struct limb *limbs, uint32_t limb)
{
    return limbs[limbs[limb].parent].child == limb && limbs[limb].sibling == NO_NODE;
}

/* Adds a limb's line, and moves past the calls that it makes of itself and nothing else. */
static void add_limb(struct page *page, struct call_tree *tree, uint32_t *at, struct buf *out)
{
    struct limb *limbs = tree->limbs.items;
    const struct limb *limb = &limbs[*at];
    page->margin.len = min_u64(limbs[limb->parent].indent, page->margin.len);
    buf_clear(&page->line);
    buf_add(&page->line, buf_text(&page->margin), page->margin.len);
    /* An only child stays in its parent's column, or deep stacks would run off the screen. */
    if (limb->parent && !is_only_child(limbs, *at)) {
        buf_puts(&page->line, limb->sibling == NO_NODE ? "`- " : "|- ");
        buf_puts(&page->margin, limb->sibling == NO_NODE ? "   " : "|  ");
    }
    const struct function *function = &page->costs.profile->functions.items[limb->function];
    size_t depth = 1;
    for (uint32_t next; (next = limbs[*at].child) != NO_NODE && is_only_child(limbs, next) &&
                        limbs[next].function == limb->function;
         depth++)
        *at = next;
    size_t taken = TREE_COLUMNS + page->line.len + (depth > 1 ? sizeof " (1000 deep)" : 0);
    add_name(function, columns_left(page, taken), &page->line);
    if (depth > 1)
        buf_printf(&page->line, " (%zu deep)", depth);
    limbs[*at].indent = page->margin.len;
    buf_printf(out, "# %6.2f%%  ", percent_of(limb->total, page->costs.period));
    look_text(&page->options->look, function->kind == FUNCTION_THREAD ? STYLE_ACCENT : STYLE_PLAIN,
              buf_text(&page->line), out);
    buf_putc(out, '\n');
}

/* Leaves out ever larger branches until the tree has at most so many lines. */
static int add_tree(struct page *page, const struct cost *row, enum direction direction,
                    size_t most_lines, struct buf *out)
{
    double limit = page->options->percent_limit;
    double whole = (double)(row ? row->total : page->costs.period);
    double least =
        limit < 0 ? whole * TREE_PER_MILLE / 1000 : limit / 100 * (double)page->costs.period;
    for (size_t start = out->len;; out->len = start) {
        GUARD(tree_fini) struct call_tree tree = {&page->costs, .with_threads = true};
        tree.least = least < 0x1p63 ? (uint64_t)least : UINT64_MAX;
        TRY(tree_add_branches(&tree, row, direction, false));
        TRY(tree_finish(&tree));
        size_t lines = 0;
        uint32_t at = tree_next(&tree, 0);
        for (; at != NO_NODE && lines++ < most_lines; at = tree_next(&tree, at))
            add_limb(page, &tree, &at, out);
        if (at == NO_NODE)
            return 0;
        least = least * 1.5 + 1;
        if (least > whole / 2) {
            buf_puts(out, "#          ...\n");
            return 0;
        }
    }
}

static int add_relatives(struct page *page, const char *name, enum direction direction,
                         struct buf *out, struct tally_error *err)
{
    struct nearest nearest = {.word = name};
    size_t start = out->len;
    costs_sort(&page->costs, true);
    vec_each(row, &page->costs.rows) {
        const struct function *function = &page->costs.profile->functions.items[row->function];
        nearest_offer(&nearest, function->name);
        if (!streq(function->name, name) && !streq(function->brief, name))
            continue;
        buf_clear(&page->line);
        buf_printf(&page->line, "%s of %s%s%s: %.2f%% self, %.2f%% total",
                   direction == TO_CALLEES ? "Callees" : "Callers", name,
                   *function->file ? " in " : "", function->file,
                   percent_of(row->self, page->costs.period),
                   percent_of(row->total, page->costs.period));
        buf_puts(out, "#\n");
        report_comment(&page->options->look, STYLE_STRONG, buf_text(&page->line), out);
        if (add_tree(page, row, direction, SIZE_MAX, out) < 0)
            return error_oom(err);
    }
    if (out->len > start)
        return 0;
    error_write(err, ENOENT, "no sample of %s has '%.100s' in its stack",
                profile_event_name(page->costs.profile, page->costs.event), name);
    if (nearest.best[0])
        error_hint(err, "did you mean '%s'?", nearest.best);
    return -ENOENT;
}

/* `lines` is what the terminal has left for this event, or 0. */
static int add_event(const struct profile *profile, uint32_t event,
                     const struct report_options *options, size_t lines, struct buf *out,
                     struct tally_error *err)
{
    GUARD(page_fini) struct page page = {options};
    if (costs_init(&page.costs, profile, event, NULL) < 0)
        return error_oom(err);
    buf_puts(out, "#\n");
    summary_event(profile, event, &page.line);
    report_comment(&options->look, STYLE_STRONG, buf_text(&page.line), out);
    if (options->callers)
        TRY(add_relatives(&page, options->callers, TO_CALLERS, out, err));
    if (options->callees)
        TRY(add_relatives(&page, options->callees, TO_CALLEES, out, err));
    if (options->callers || options->callees)
        return 0;
    bool has_tree = page.costs.samples && profile_total(profile, event).has_stacks &&
                    options->graph.shape != GRAPH_NONE;
    lines = lines ? max_u64(lines, OTHER_LINES + 2 * LEAST_LINES) - OTHER_LINES : SIZE_MAX;
    size_t rows = has_tree ? max_u64(lines / 5 * 2, LEAST_LINES) : lines;
    add_table(&page, rows, out);
    if (!has_tree)
        return 0;
    buf_puts(out, "#\n");
    report_comment(&options->look, STYLE_FAINT, "  Total  Call tree", out);
    lines -= min_u64(rows, page.costs.rows.len);
    return add_tree(&page, NULL, TO_CALLEES, lines, out) < 0 ? error_oom(err) : 0;
}

static size_t lines_taken(const struct buf *text, unsigned width)
{
    size_t lines = 0;
    for (const char *line = buf_text(text); *line; line += *line == '\n') {
        size_t len = strcspn(line, "\n");
        lines += 1 + escape_width(line, len) / width;
        line += len;
    }
    return lines;
}

int report_text(const struct profile *profile, const struct report_options *options,
                struct buf *out, struct tally_error *err)
{
    report_preface(profile, options, out);
    size_t lines = 0;
    if (options->height && options->width && options->percent_limit < 0)
        lines = options->height - min_u64(lines_taken(out, options->width), options->height - 1);
    uint32_t first = profile_next_event(profile, 0);
    if (first == profile->events.len || options->event != EVERY_EVENT)
        return add_event(profile, options->event == EVERY_EVENT ? 0 : options->event, options,
                         lines, out, err);
    bool relatives = options->callers || options->callees;
    GUARD(budget_fini) struct budget budget = {out, {profile}};
    for (uint32_t event = first; event < profile->events.len && (event == first || !relatives);
         event = profile_next_event(profile, event + 1)) {
        const struct profile *part;
        if (budget_take_event(&budget, event, &part) < 0)
            return error_oom(err);
        if (part)
            TRY(add_event(part, event, options, lines, out, err));
    }
    report_cut(&budget, &options->look, out);
    return 0;
}
