/* Evaluating a bound metric, and small helpers for its name and groups. */
#include "metrics/metric/metric.h"

#include <math.h>

#include "base/scratch.h"
#include "base/text.h"

enum {
    DIVISOR_SHOWN = 60, /* bytes */
};

void metric_options_fini(struct metric_options *options)
{
    vec_fini(&options->names);
    vec_fini(&options->definitions);
}

void metrics_fini(struct metrics *metrics)
{
    vec_fini(&metrics->chosen);
    arena_fini(&metrics->arena);
}

int metric_refuse_definition(const char *text, struct tally_error *err)
{
    return error_set_hint(err, EINVAL, "as in --metric 'cpi=cycles/instructions'",
                          "--metric takes NAME=EXPR, not '%.100s'", text);
}

const char *metric_groups_next(const char **at, size_t *len)
{
    const char *start = *at + strspn(*at, "; \t");
    *len = strcspn(start, ";");
    *at = start + *len;
    while (*len && text_is_space(start[*len - 1]))
        --*len;
    return *start ? start : NULL;
}

bool metric_groups_have(const char *groups, const char *group)
{
    size_t len;
    for (const char *name; (name = metric_groups_next(&groups, &len));)
        if (text_after(name, group) == name + len)
            return true;
    return false;
}

int metric_topdown_level(const char *groups)
{
    /* As Intel's, Arm's and AMD's tables name them. */
    static const char *const names[] = {"TopdownL1", "Topdown_L1", "PipelineL1",
                                        "TopdownL2", "Topdown_L2", "PipelineL2"};
    array_each(name, names)
        if (metric_groups_have(groups, *name))
            return (*name)[strlen(*name) - 1] - '0';
    return 0;
}

const char *metric_label(const struct metric *metric, struct buf *scratch)
{
    buf_printf(scratch, metric->pmu ? "%s [%s]" : "%s", metric->name, metric->pmu);
    return buf_text(scratch);
}

bool metric_has_label(const struct metric *metric, const char *text)
{
    const char *parts[] = {metric->name, " [", metric->pmu, "]"};
    for (size_t i = 0; text && i < (metric->pmu ? ARRAY_LEN(parts) : 1); i++)
        text = text_after(text, parts[i]);
    return text && !*text;
}

int metric_decimals(double value)
{
    int decimals = 2;
    double size = fabs(value);
    for (; size > 0 && size < 1 && decimals < 15; decimals++)
        size *= 10;
    return decimals;
}

struct formula_evaluation {
    const struct metric *metric;
    metric_reader *read;
    void *context;
    double seconds;
    const struct formula *failed_node; /* the first node that had no value */
    const char *missing;
};

/* NOLINTBEGIN(misc-no-recursion): LIMIT_FORMULA_DEPTH bounds it */
static double evaluate(struct formula_evaluation *e, const struct formula *f)
{
    double value;
    if (f->op == OP_NUMBER || f->op == OP_ELAPSED) {
        value = f->op == OP_NUMBER ? f->number : e->seconds;
    } else if (f->op == OP_INPUT) {
        struct metric_count count = e->read(e->context, &e->metric->inputs[f->input]);
        e->missing = count.missing;
        value = count.missing ? NAN : count.value;
    } else {
        double a = evaluate(e, f->args[0]);
        if (e->failed_node)
            return NAN;
        if (f->op == OP_IF)
            return evaluate(e, f->args[a != 0 ? 1 : 2]);
        double b = f->args[1] ? evaluate(e, f->args[1]) : 0;
        if (e->failed_node)
            return NAN;
        value = formula_apply(f->op, a, b);
    }
    if (isfinite(value))
        return value + 0.0; /* never -0 */
    e->failed_node = f;
    return NAN;
}
/* NOLINTEND(misc-no-recursion) */

static const char *explain(const struct formula_evaluation *e, struct arena *arena)
{
    const struct formula *failed_node = e->failed_node;
    if (failed_node->op == OP_INPUT)
        return arena_printf(arena, "%s: %s", failed_node->name,
                            e->missing ? e->missing : "no count");
    if (failed_node->op != OP_DIVIDE && failed_node->op != OP_MODULO)
        return "it is too large for a number";
    struct formula_evaluation again = {e->metric, e->read, e->context, e->seconds};
    double value = evaluate(&again, failed_node->args[1]);
    if (failed_node->op == OP_DIVIDE ? value != 0 : fabs(value) >= 1)
        return "it is too large for a number";
    SCRATCH_BUF(divisor, arena->failed);
    if (failed_node->args[1]->op == OP_INPUT)
        buf_puts(&divisor, failed_node->args[1]->name);
    else
        formula_print(failed_node->args[1], &divisor);
    if (failed_node->args[1]->op == OP_NUMBER || divisor.len > DIVISOR_SHOWN)
        return "it divides by zero";
    return arena_printf(arena, "it divides by %s, which is zero", buf_text(&divisor));
}

struct metric_value metric_evaluate(const struct metric *metric, metric_reader *read, void *context,
                                    double elapsed_ns, struct arena *arena)
{
    struct metric_value result = {NAN, metric->unavailable, -1};
    if (result.reason)
        return result;
    struct formula_evaluation e = {metric, read, context, elapsed_ns / NS_PER_SEC};
    result.value = evaluate(&e, metric->formula);
    if (e.failed_node) {
        result.reason = explain(&e, arena);
    } else if (metric->threshold) {
        bool over = evaluate(&e, metric->threshold) != 0;
        result.over_threshold = e.failed_node ? -1 : over;
    }
    return result;
}
