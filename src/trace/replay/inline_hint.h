/*
 * Finds out whether the hottest functions are mostly inlined code, from a few samples that are
 * spread evenly over the recording. A zeroed struct is empty.
 */
#pragma once

#include "trace/replay/replay.h"

enum {
    INLINE_PICKS = 256
};

struct inline_hint {
    struct code_location picks[INLINE_PICKS]; /* the kernel's have no image */
    size_t count;
    uint32_t event;      /* of the first sample; only that event's are picked */
    uint64_t gap, skips; /* the samples between two picks, and those until the next */
};

/* Call it for each sample while `skips` is 0, and count that down for the others. */
int inline_hint_pick(struct inline_hint *hint, struct replay *replay,
                     const struct replayed_sample *sampled);
/* Adds the note, if it applies, to the replay's. */
void inline_hint_finish(struct inline_hint *hint, struct replay *replay);
