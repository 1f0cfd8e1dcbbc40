/* Where the frames of a static flame graph go. */
#pragma once

#include "views/picture/flame.h"

/* What one event gave a node, its callees included. */
struct flame_cost {
    uint64_t period, samples;
};

/* A frame, or a run of frames that are each too narrow. Its place is in units of the period. */
struct flame_box {
    uint32_t node;   /* of a run, the parent */
    uint32_t narrow; /* how many frames the run has; 0 for one frame */
    uint32_t depth;
    uint64_t start, width;
};

/* One event of one profile. It lives in its flame's arena. */
struct flame_layout {
    const struct flame_cost *costs; /* for each of the flame's nodes */
    struct flame_box *boxes;
    size_t box_count;
    uint32_t rows;
    bool has_narrow, has_hidden_rows; /* which are left out */
};

/* Call it once all profiles are in the flame, with what flame_add() gave for this one. */
int layout_sum_costs(struct flame_layout *layout, struct flame *flame,
                     const struct profile *profile, uint32_t event, const uint32_t *flame_nodes);
/* Siblings go by name, so the order of the samples does not show. Narrow is below `min_period`. */
int layout_place(struct flame_layout *layout, struct flame *flame, uint64_t min_period);
