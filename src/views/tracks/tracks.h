/*
 * A timeline in a bounded number of slices, for the views that draw it. If it has too many
 * stretches, the short ones are added up over bins of time. Every sum stays exact.
 */
#pragma once

#include "model/timeline/timeline.h"

/*
 * One stretch, or several that are alike and lie in one bin. The slices of a bin are adjacent, all
 * have the bin's start and end, and their `ns` add up to its length. The longest comes first.
 */
struct slice {
    struct stretch stretch; /* in a bin, the stack and the wait are the longest stretch's */
    uint64_t ns, longest_ns;
    uint32_t count; /* of stretches */
    bool is_binned;
};

/* Slices in order of time. */
struct track_set {
    VEC(struct slice) slices;
    uint64_t grain; /* shorter stretches are binned; 0 if none is */
};

/* A zeroed struct is empty. */
struct tracks {
    struct track_set
        threads;           /* the target's, one after the other; a bin has a slice for each state */
    struct track_set path; /* a bin has a slice for each thread, stack and state */
};

/* Makes at most about `most` slices for each set, unless one bin for each track takes more. */
int tracks_build(struct tracks *tracks, const struct timeline *timeline, size_t most);
void tracks_fini(struct tracks *tracks);
/* Says what was binned. It adds nothing if nothing was. */
void tracks_describe(const struct tracks *tracks, struct buf *out);
