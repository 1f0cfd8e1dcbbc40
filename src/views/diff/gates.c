#include "views/diff/gates.h"

#include "base/text.h"
#include "symbols/image/short_names.h"

/* How far the least rise that the noise allows is above the limit. */
static double excess(const struct diff_gate *gate, const struct cost_change *change)
{
    return change_size(change) - change->noise -
           gate->percent / 100 * (double)change->periods[BEFORE];
}

static bool is_called(const struct cost_change *change, const char *name)
{
    return streq(change->name, name) || streq(change->brief, name);
}

static int find_function(struct diff_gate *gate, const struct diff *diff, struct tally_error *err)
{
    struct nearest nearest = {.word = gate->function};
    const struct cost_change *worst = NULL;
    bool is_whole = false;
    vec_each(change, &diff->changes)
        is_whole |= is_called(change, gate->function);
    vec_each(change, &diff->changes) {
        nearest_offer(&nearest, change->brief);
        if ((is_whole ? is_called(change, gate->function)
                      : name_is_short_for(gate->function, change->name)) &&
            (!worst || excess(gate, change) > excess(gate, worst)))
            worst = change;
    }
    if (worst) {
        gate->change = *worst;
        return 0;
    }
    error_write(err, ENOENT, "--fail-above: no recording has a %s cost in '%.100s'",
                diff->inclusive ? "total" : "self", gate->function);
    if (nearest.best[0])
        error_hint(err, "did you mean '%s'?", nearest.best);
    else if (!diff->inclusive)
        error_hint(err, "--children counts what it called");
    return -ENOENT;
}

int diff_gates_check(diff_gate_vec *gates, const struct diff *diff, struct tally_error *err)
{
    if (gates->len && (!diff->whole.samples[BEFORE] || !diff->whole.samples[AFTER]))
        return error_set(err, ENODATA, "--fail-above: the %s side has no sample to compare",
                         diff->whole.samples[BEFORE] ? "later" : "earlier");
    vec_each(gate, gates) {
        gate->change = diff->whole;
        TRY(gate->function ? find_function(gate, diff, err) : 0);
        gate->is_tripped = excess(gate, &gate->change) > 0;
    }
    return 0;
}

void diff_gate_describe(const struct diff_gate *gate, struct buf *out)
{
    const struct cost_change *change = &gate->change;
    double before = (double)change->periods[BEFORE];
    buf_printf(out, "%s: %s ", gate->is_tripped ? "FAILED" : "passed",
               gate->function ? change->brief : "the total");
    if (before > 0)
        buf_printf(out, "changed by %+.1f%% +-%.1f%%", 100 * change_size(change) / before,
                   100 * change->noise / before);
    else
        buf_printf(out, "is new%s", gate->is_tripped ? "" : ", but within noise");
    buf_printf(out, "; the limit is +%g%%", gate->percent);
}
