#include "views/report/graph.h"

#include <inttypes.h>

#include "base/text.h"
#include "views/report/keys.h"
#include "views/report/tree.h"

static int find_word(const char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (streq(words[i], word))
            return (int)i;
    return -1;
}

static bool parse_word(struct graph_options *options, const char *word, int *numbers)
{
    static const char *const shapes[] = {"graph", "fractal", "flat", "folded", "none"};
    static const char *const orders[] = {"caller", "callee"};
    static const char *const values[] = {"percent", "period", "count"};
    static const char *const frame_keys[] = {"function", "srcline", "address"};
    int at;
    if ((at = find_word(shapes, ARRAY_LEN(shapes), word)) >= 0)
        options->shape = at;
    else if ((at = find_word(orders, ARRAY_LEN(orders), word)) >= 0)
        options->order = ORDER_CALLER + at;
    else if ((at = find_word(values, ARRAY_LEN(values), word)) >= 0)
        options->value = at;
    else if ((at = find_word(frame_keys, ARRAY_LEN(frame_keys), word)) >= 0)
        options->by_line = at > 0;
    else if ((*numbers)++)
        return text_to_u64(word, &options->max_paths);
    else
        return text_to_double(word, &options->threshold) && options->threshold >= 0 &&
               options->threshold <= 100;
    return true;
}

int graph_parse(struct graph_options *options, const char *text, struct tally_error *err)
{
    GUARD(arena_fini) struct arena arena = {0};
    for (int numbers = 0; *text; text += *text == ',') {
        const char *word = arena_strndup(&arena, text, strcspn(text, ","));
        if (arena.failed)
            return error_oom(err);
        text += strcspn(text, ",");
        if (!parse_word(options, word, &numbers))
            return error_set_hint(err, EINVAL,
                                  "it takes graph, fractal, flat, folded or none; a percentage; "
                                  "caller or callee; function or srcline; percent, period or count",
                                  "-g does not know '%.100s'", word);
    }
    return 0;
}

struct graph_printer {
    struct call_tree tree;
    const struct graph_options *options;
    uint64_t whole;
    struct report_budget *budget;
    struct buf *out;
    struct buf margin;
    VEC(uint32_t) ends, path;
};

static void graph_printer_fini(struct graph_printer *p)
{
    tree_fini(&p->tree);
    buf_fini(&p->margin);
    vec_fini(&p->ends);
    vec_fini(&p->path);
}

static void add_value(const struct graph_printer *p, uint64_t period, uint64_t samples,
                      uint64_t whole)
{
    if (p->options->value != SHOW_PERCENT) {
        buf_printf(p->out, "%" PRIu64, p->options->value == SHOW_COUNT ? samples : period);
        return;
    }
    buf_fixed(p->out, percent_of(period, whole), 2);
    buf_putc(p->out, '%');
}

static void add_name(const struct graph_printer *p, uint32_t call, const char *end)
{
    const struct profile *profile = p->tree.costs->profile;
    struct location_info info = profile_location(profile, p->tree.calls.items[call].location);
    unsigned style = p->options->shape == GRAPH_FOLDED ? LABEL_WHOLE_NAME : 0;
    location_label(&info, p->options->label_style | style, p->options->by_line, p->out);
    buf_puts(p->out, end);
}

/* A call that has all of its parent's cost stays in the same column. Any other is indented. */
static void add_tree(struct graph_printer *p, uint64_t row_total)
{
    struct call_node *calls = p->tree.calls.items;
    buf_repeat(&p->margin, ' ', 12);
    calls[0].indent = p->margin.len;
    calls[0].total = row_total;
    for (uint32_t i = tree_next(&p->tree, 0); i != NO_NODE && budget_allows(p->budget, 1);
         i = tree_next(&p->tree, i)) {
        struct call_node *call = &calls[i];
        const struct call_node *parent = &calls[call->parent];
        p->margin.len = min_u64(parent->indent, p->margin.len);
        buf_add(p->out, p->margin.data, p->margin.len);
        bool last = call->sibling == NO_NODE;
        if (call->total != parent->total) {
            buf_puts(p->out, "|          \n");
            buf_add(p->out, p->margin.data, p->margin.len);
            buf_puts(p->out, last ? " --" : "|--");
            add_value(p, call->total, call->samples,
                      p->options->shape == GRAPH_FRACTAL ? parent->total : p->whole);
            buf_puts(p->out, "--");
            buf_puts(&p->margin, last ? "           " : "|          ");
        } else if (call->parent == 0) {
            buf_puts(p->out, "|\n            ---");
            buf_puts(&p->margin, "   ");
        }
        add_name(p, i, "\n");
        call->indent = p->margin.len;
    }
    buf_repeat(p->out, '\n', calls[0].child != NO_NODE);
}

static int largest_end_first(const void *left, const void *right, void *context)
{
    const struct call_node *calls = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return COMPARE(calls[b].self, calls[a].self) ?: COMPARE(calls[a].indent, calls[b].indent);
}

static int add_paths(struct graph_printer *p)
{
    struct call_node *calls = p->tree.calls.items;
    bool folded = p->options->shape == GRAPH_FOLDED;
    for (uint32_t i = tree_next(&p->tree, 0); i != NO_NODE; i = tree_next(&p->tree, i)) {
        p->budget->calls++;
        calls[i].indent = p->ends.len;
        if (calls[i].self && calls[i].self >= p->tree.min_period)
            TRY(vec_push(&p->ends, i));
    }
    if (p->ends.len > 1)
        qsort_r(p->ends.items, p->ends.len, sizeof *p->ends.items, largest_end_first, calls);
    if (p->options->max_paths)
        p->ends.len = min_u64(p->ends.len, p->options->max_paths);
    vec_each(end, &p->ends) {
        if (!budget_allows(p->budget, 0))
            break;
        for (uint32_t i = *end; i; i = calls[i].parent)
            TRY(vec_push(&p->path, i));
        buf_repeat(p->out, ' ', folded ? 0 : 11);
        add_value(p, calls[*end].self, calls[*end].self_samples, p->whole);
        buf_putc(p->out, folded ? ' ' : '\n');
        while (p->path.len--) {
            buf_repeat(p->out, ' ', folded ? 0 : 16);
            add_name(p, p->path.items[p->path.len], !folded ? "\n" : p->path.len ? ";" : "");
        }
        p->path.len = 0;
        buf_putc(p->out, '\n');
    }
    return 0;
}

int graph_add(const struct costs *costs, const struct cost_row *row, uint64_t whole, bool children,
              const struct graph_options *options, struct report_budget *budget, struct buf *out)
{
    GUARD(graph_printer_fini) struct graph_printer p = {{costs}, options, whole, budget, out};
    if (options->shape == GRAPH_FRACTAL)
        p.tree.min_share = options->threshold / 100;
    else
        p.tree.min_period = period_at_percent(whole, options->threshold);
    uint64_t total = children ? row->total : row->self;
    if (options->shape == GRAPH_NONE || total < p.tree.min_period || !budget_allows(budget, 0))
        return 0;
    if (options->order == ORDER_CALLEE || (options->order == ORDER_DEFAULT && !children)) {
        TRY(tree_add_branches(&p.tree, row, children ? TO_CALLERS : TO_CALLERS_OF_SELF, false));
    } else {
        /* As in perf, show the row's callees, and beside them the callers of its self cost. */
        if (children)
            TRY(tree_add_branches(&p.tree, row, TO_CALLEES, true));
        if (row->self >= p.tree.min_period)
            TRY(tree_add_self_stacks(&p.tree, row, children));
    }
    TRY(tree_finish(&p.tree));
    if (options->shape == GRAPH_FLAT || options->shape == GRAPH_FOLDED)
        return add_paths(&p);
    add_tree(&p, total);
    return p.margin.failed ? -ENOMEM : 0;
}
