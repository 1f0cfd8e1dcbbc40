/* --fail-above: limits on how far a cost may rise, for continuous integration. */
#pragma once

#include "views/diff/diff.h"

struct diff_gate {
    const char *function; /* NULL for the whole */
    double percent;

    /* Of the function with that name that comes nearest to tripping it. */
    struct cost_change change;
    bool is_tripped;
};

typedef VEC(struct diff_gate) diff_gate_vec;

/* The diff must be by function. A function that neither side has is an error, not a pass. */
int diff_gates_check(diff_gate_vec *gates, const struct diff *diff, struct tally_error *err);
/* One sentence, whose names are not yet escaped. */
void diff_gate_describe(const struct diff_gate *gate, struct buf *out);
