/* tally's own layout. Every line but a function's row begins with #, for scripts to drop. */
#include "base/text.h"
#include "base/escape.h"
#include "model/profile/summary.h"
#include "symbols/image/demangle.h"
#include "symbols/image/short_names.h"
#include "trace/replay/header.h"
#include "views/report/report.h"
#include "views/report/tree.h"

enum {
    MIN_NAME_COLUMNS = 24, /* however narrow the terminal is */
    MIN_LINES = 5,         /* for the table and for the tree, however short the terminal is */
    OTHER_LINES = 8,       /* headings, and the prompt that follows */
    OTHER_COLUMNS = 32,    /* of a row, beside its file and name */
    TREE_COLUMNS = 11,     /* of a line of the tree, before its margin */
    TREE_PER_MILLE = 10,   /* the smallest branch, unless a limit is given */
};

void report_comment(const struct look *look, enum style style, const char *text, struct buf *out)
{
    buf_puts(out, "# ");
    look_text(look, style, text, out);
    buf_putc(out, '\n');
}

void report_flush_comment(const struct look *look, enum style style, struct buf *line,
                          struct buf *out)
{
    report_comment(look, style, buf_text(line), out);
    out->failed |= line->failed;
    buf_clear(line);
}

void report_truncation_note(const struct report_budget *budget, const struct look *look,
                            struct buf *out)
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

void report_replay_header(struct replay *replay, struct buf *out)
{
    GUARD(arena_fini) struct arena arena = {0};
    GUARD(string_vec_fini) string_vec header = {0};
    if (replay_header(replay, &arena, &header) < 0)
        out->failed = true;
    else
        report_header(&header, &(struct look){0}, out);
}

/* A runtime's own code is not folded while it starts or ends, but is mostly too small to show. */
static bool is_about_unshown_code(const char *note, const char *body)
{
    GUARD(buf_fini) struct buf label = {0};
    return symbolizer_note_is_on_plumbing(note, &label) && !strstr(body, buf_text(&label));
}

/* `body` is the text of the tables and trees, or NULL if they are yet to be written. */
static void add_provenance(const struct profile *profile, const struct report_options *options,
                           const char *body, struct buf *out)
{
    const struct look *look = &options->look;
    GUARD(buf_fini) struct buf line = {0};
    if (!options->omits_origin) {
        summary_origin(profile, &line);
        report_flush_comment(look, STYLE_FAINT, &line, out);
    }
    summary_trust(profile,
                  options->event == EVERY_EVENT ? profile_next_event(profile, 0) : options->event,
                  &line);
    report_flush_comment(look, STYLE_PLAIN, &line, out);
    vec_each(note, &profile->notes.lines) {
        if (body && is_about_unshown_code(*note, body))
            continue;
        buf_printf(&line, "note: %s", *note);
        report_flush_comment(look, STYLE_WARNING, &line, out);
    }
}

void report_preface(const struct profile *profile, const struct report_options *options,
                    struct buf *out)
{
    if (options->header)
        report_header(&profile->header, &options->look, out);
    add_provenance(profile, options, NULL, out);
}

struct text_report {
    const struct report_options *options;
    struct costs costs;
    size_t name_width; /* 0 for no limit */
    struct buf line, margin;
};

static void text_report_fini(struct text_report *report)
{
    costs_fini(&report->costs);
    buf_fini(&report->line);
    buf_fini(&report->margin);
}

/* Writes a name in at most that many columns; 0 means no limit. */
static void add_name(struct location_info location, size_t columns, struct buf *out)
{
    const char *before = location.kind == LOCATION_ROOT ? "thread " : "";
    const char *after = location.inlined ? " (inlined)" : "";
    buf_puts(out, before);
    if (columns)
        name_fit(location.name, columns - strlen(before) - strlen(after), out);
    else
        escape_terminal(out, location.brief);
    buf_puts(out, after);
}

/* The columns that are left for a name, or 0 if there is no limit. */
static size_t columns_left(const struct text_report *report, size_t taken)
{
    unsigned width = report->costs.profile->keep & KEEP_PARAMETERS ? 0 : report->options->width;
    return width ? max_u64(width, taken + MIN_NAME_COLUMNS) - taken : 0;
}

enum report_field {
    SELF,
    TOTAL,
    BYTES,
    SAMPLES,
    FILE_NAME,
    MODE,
    NAME,
};

static struct table_value get_cell(void *context, size_t index, int field, struct buf *scratch)
{
    const struct text_report *report = context;
    const struct cost_row *row = &report->costs.rows.items[index];
    struct location_info location = profile_location(report->costs.profile, row->location);
    switch (field) {
    case SELF:
        return value_styled(value_real(percent_of(row->self, report->costs.period), 2),
                            row->self ? STYLE_STRONG : STYLE_FAINT);
    case TOTAL:
        return value_real(percent_of(row->total, report->costs.period), 2);
    case BYTES:
        buf_size(scratch, (double)row->self);
        return value_text(buf_text(scratch));
    case SAMPLES:
        return value_whole(row->samples);
    case FILE_NAME:
        return value_styled(value_text(location.file), STYLE_FAINT);
    case MODE:
        return value_styled(value_text(!*location.file      ? ""
                                       : location.in_kernel ? "[k]"
                                                            : "[.]"),
                            STYLE_FAINT);
    default:
        add_name(location, report->name_width, scratch);
        return value_text(buf_text(scratch));
    }
}

static void add_table(struct text_report *report, size_t max_rows, struct buf *out)
{
    const struct report_options *options = report->options;
    struct costs *costs = &report->costs;
    /* With --wall the leaves are mostly marks, so total cost is the more useful order. */
    costs_sort(costs, !options->no_children && profile_is_wall(costs->profile));
    size_t kept = 0;
    bool has_bytes = profile_total(costs->profile, costs->event).is_bytes;
    size_t taken = OTHER_COLUMNS;
    vec_each(row, &costs->rows) {
        uint64_t period = options->no_children ? row->self : row->total;
        if ((options->no_children && !row->samples) ||
            percent_of(period, costs->period) < options->percent_limit)
            continue;
        const char *file = profile_location(costs->profile, row->location).file;
        taken = kept < max_rows ? max_u64(taken, OTHER_COLUMNS + strlen(file)) : taken;
        costs->rows.items[kept++] = *row;
    }
    costs->rows.len = kept;
    report->name_width = columns_left(report, taken + (has_bytes ? sizeof "Self bytes " : 0));
    struct table table = {get_cell, report, min_u64(kept, max_rows)};
    table_add(&table, (struct column){SELF, .title = "#   Self", .suffix = "%", .right = true});
    if (!options->no_children)
        table_add(&table,
                  (struct column){TOTAL, .title = "   Total", .suffix = "%", .right = true});
    if (has_bytes)
        table_add(&table, (struct column){BYTES, .title = "Self bytes", .right = true});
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

static bool is_only_child(const struct call_node *calls, uint32_t call)
{
    return calls[calls[call].parent].child == call && calls[call].sibling == NO_NODE;
}

/* Adds a call's line. Direct recursion with no other callee shares the line, and is skipped. */
static void add_tree_line(struct text_report *report, struct call_tree *tree, uint32_t *at,
                          struct buf *out)
{
    struct call_node *calls = tree->calls.items;
    const struct call_node *call = &calls[*at];
    report->margin.len = min_u64(calls[call->parent].indent, report->margin.len);
    buf_clear(&report->line);
    buf_add(&report->line, buf_text(&report->margin), report->margin.len);
    /* An only child stays in its parent's column, or deep stacks would run off the screen. */
    if (call->parent && !is_only_child(calls, *at)) {
        buf_puts(&report->line, call->sibling == NO_NODE ? "`- " : "|- ");
        buf_puts(&report->margin, call->sibling == NO_NODE ? "   " : "|  ");
    }
    struct location_info location = profile_location(report->costs.profile, call->location);
    size_t depth = 1;
    for (uint32_t next; (next = calls[*at].child) != NO_NODE && is_only_child(calls, next) &&
                        calls[next].location == call->location;
         depth++)
        *at = next;
    size_t taken = TREE_COLUMNS + report->line.len + (depth > 1 ? sizeof " (1000 deep)" : 0);
    add_name(location, columns_left(report, taken), &report->line);
    if (depth > 1)
        buf_printf(&report->line, " (%zu deep)", depth);
    calls[*at].indent = report->margin.len;
    buf_printf(out, "# %6.2f%%  ", percent_of(call->total, report->costs.period));
    look_text(&report->options->look, location.kind == LOCATION_ROOT ? STYLE_ACCENT : STYLE_PLAIN,
              buf_text(&report->line), out);
    buf_putc(out, '\n');
    out->failed |= report->line.failed || report->margin.failed;
}

/* Raises the threshold for branches until the tree has at most `max_lines` lines. */
static int add_tree(struct text_report *report, const struct cost_row *row,
                    enum call_direction direction, size_t max_lines, struct buf *out)
{
    double limit = report->options->percent_limit;
    double whole = (double)(row ? row->total : report->costs.period);
    double min_period =
        limit < 0 ? whole * TREE_PER_MILLE / 1000 : limit / 100 * (double)report->costs.period;
    for (size_t start = out->len;; out->len = start) {
        GUARD(tree_fini) struct call_tree tree = {&report->costs, .with_threads = true};
        tree.min_period = min_period < 0x1p63 ? (uint64_t)min_period : UINT64_MAX;
        TRY(tree_add_branches(&tree, row, direction, false));
        TRY(tree_finish(&tree));
        size_t lines = 0;
        uint32_t at = tree_next(&tree, 0);
        for (; at != NO_NODE && lines++ < max_lines; at = tree_next(&tree, at))
            add_tree_line(report, &tree, &at, out);
        if (at == NO_NODE)
            return 0;
        min_period = min_period * 1.5 + 1;
        if (min_period > whole / 2) {
            buf_puts(out, "#          ...\n");
            return 0;
        }
    }
}

static bool is_called(struct location_info location, const char *name)
{
    return streq(location.name, name) || streq(location.brief, name);
}

static int add_callers_or_callees(struct text_report *report, const char *name,
                                  enum call_direction direction, struct buf *out,
                                  struct tally_error *err)
{
    struct nearest nearest = {.word = name};
    size_t start = out->len;
    costs_sort(&report->costs, true);
    bool is_whole = false;
    vec_each(row, &report->costs.rows)
        is_whole |= is_called(profile_location(report->costs.profile, row->location), name);
    vec_each(row, &report->costs.rows) {
        struct location_info location = profile_location(report->costs.profile, row->location);
        nearest_offer(&nearest, location.name);
        if (is_whole ? !is_called(location, name) : !name_is_short_for(name, location.name))
            continue;
        buf_clear(&report->line);
        buf_printf(&report->line, "%s of %s%s%s: %.2f%% self, %.2f%% total",
                   direction == TO_CALLEES ? "Callees" : "Callers", is_whole ? name : location.name,
                   *location.file ? " in " : "", location.file,
                   percent_of(row->self, report->costs.period),
                   percent_of(row->total, report->costs.period));
        buf_puts(out, "#\n");
        report_flush_comment(&report->options->look, STYLE_STRONG, &report->line, out);
        if (add_tree(report, row, direction, SIZE_MAX, out) < 0)
            return error_oom(err);
    }
    if (out->len > start)
        return 0;
    error_write(err, ENOENT, "no sample of %s has '%.100s' in its stack",
                profile_event_name(report->costs.profile, report->costs.event), name);
    if (nearest.best[0])
        error_hint(err, "did you mean '%s'?", nearest.best);
    return -ENOENT;
}

/* `lines` is the room that the terminal has for this event, or 0 for no limit. */
static int add_event(const struct profile *profile, uint32_t event, uint32_t first,
                     const struct report_options *options, size_t lines, struct buf *out,
                     struct tally_error *err)
{
    GUARD(text_report_fini) struct text_report report = {options};
    if (costs_init(&report.costs, profile, event, NULL) < 0)
        return error_oom(err);
    summary_event(profile, event, &report.line);
    report_flush_comment(&options->look, STYLE_STRONG, &report.line, out);
    /* The closing lines describe only the first event. */
    if (options->event == EVERY_EVENT && event > first) {
        summary_trust(profile, event, &report.line);
        report_flush_comment(&options->look, STYLE_PLAIN, &report.line, out);
    }
    if (options->callers)
        TRY(add_callers_or_callees(&report, options->callers, TO_CALLERS, out, err));
    if (options->callees)
        TRY(add_callers_or_callees(&report, options->callees, TO_CALLEES, out, err));
    if (options->callers || options->callees)
        return 0;
    bool has_tree = report.costs.samples && profile_total(profile, event).has_stacks &&
                    options->graph.shape != GRAPH_NONE;
    lines = lines ? max_u64(lines, OTHER_LINES + 2 * MIN_LINES) - OTHER_LINES : SIZE_MAX;
    size_t rows = has_tree ? max_u64(lines / 5 * 2, MIN_LINES) : lines;
    add_table(&report, rows, out);
    if (!has_tree)
        return 0;
    buf_puts(out, "#\n");
    report_comment(&options->look, STYLE_FAINT, "  Total  Call tree", out);
    lines -= min_u64(rows, report.costs.rows.len);
    return add_tree(&report, NULL, TO_CALLEES, lines, out) < 0 ? error_oom(err) : 0;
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

static int add_events(const struct profile *profile, const struct report_options *options,
                      size_t lines, struct buf *out, struct tally_error *err)
{
    uint32_t first = profile_next_event(profile, 0);
    if (first == profile->events.len || options->event != EVERY_EVENT)
        return add_event(profile, options->event == EVERY_EVENT ? 0 : options->event, first,
                         options, lines, out, err);
    bool one_function = options->callers || options->callees;
    GUARD(budget_fini) struct report_budget budget = {out, {profile}};
    for (uint32_t event = first; event < profile->events.len && (event == first || !one_function);
         event = profile_next_event(profile, event + 1)) {
        const struct profile *part;
        if (budget_take_event(&budget, event, &part) < 0)
            return error_oom(err);
        if (part && event != first)
            buf_puts(out, "#\n");
        if (part)
            TRY(add_event(part, event, first, options, lines, out, err));
    }
    report_truncation_note(&budget, &options->look, out);
    return 0;
}

int report_text(const struct profile *profile, const struct report_options *options,
                struct buf *out, struct tally_error *err)
{
    GUARD(buf_fini) struct buf closing = {0};
    add_provenance(profile, options, NULL, &closing);
    size_t lines = options->percent_limit < 0 ? options->height : 0;
    if (lines && options->width)
        lines -= min_u64(lines_taken(&closing, options->width), lines - 1);
    if (options->header)
        report_header(&profile->header, &options->look, out);
    TRY(add_events(profile, options, lines, out, err));
    buf_clear(&closing);
    add_provenance(profile, options, buf_text(out), &closing);
    buf_puts(out, "#\n");
    buf_add(out, buf_text(&closing), closing.len);
    out->failed |= closing.failed;
    return 0;
}
