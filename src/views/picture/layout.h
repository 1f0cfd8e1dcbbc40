/* Where the frames of a static flame graph go. */
#pragma once

#include "views/picture/flame.h"

/* What one event gave a node, its callees included. */
struct amount {
    uint64_t period, samples;
};

/* A frame, or a run of frames that are each too narrow. Its place is in units of the period. */
struct box {
    uint32_t node;   /* of a run, the parent */
    uint32_t narrow; /* how many frames the run has; 0 for one frame */
    uint32_t depth;
    uint64_t start, width;
};

/* One event of one profile. It lives in its flame's arena. */
struct layout {
    const struct amount *amounts; /* for each of the flame's nodes */
    struct box *boxes;
    size_t box_count;
    uint32_t rows;
    bool has_narrow, has_spires; /* which are left out */
};

/* Call it once all profiles are in the flame, with what flame_add() gave for this one. */
int layout_weigh(struct layout *layout, struct flame *flame, const struct profile *profile,
                 uint32_t event, const uint32_t *places);
/* Siblings go by name, so the order of the samples does not show. Narrow is below `least`. */
int layout_place(struct layout *layout, struct flame *flame, uint64_t least);
