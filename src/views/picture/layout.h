/* Where the frames of a static flame graph go. */
#pragma once

#include "views/picture/flame.h"

/* A node's cost for one event, its callees included. */
struct flame_cost {
    uint64_t period, samples;
};

/*
 * A frame, or a group of siblings that are each too narrow. Its position is in units of the period.
 */
struct flame_box {
    uint32_t node;   /* for a group, its parent */
    uint32_t narrow; /* how many frames the group has; 0 for a single frame */
    uint32_t depth;
    uint64_t start, width;
};

/* One event of one profile. It lives in its flame's arena. */
struct flame_layout {
    const struct flame_cost *costs; /* for each of the flame's nodes */
    struct flame_box *boxes;
    size_t box_count;
    uint32_t rows;
    bool has_narrow, has_hidden_rows; /* what is left out */
};

/* Call this after all profiles are in the flame, with flame_add()'s array for this profile. */
int layout_sum_costs(struct flame_layout *layout, struct flame *flame,
                     const struct profile *profile, uint32_t event, const uint32_t *flame_nodes);
/*
 * Siblings are sorted by name, so the order of the samples has no effect. Frames below `min_period`
 * are grouped.
 */
int layout_place(struct flame_layout *layout, struct flame *flame, uint64_t min_period);
