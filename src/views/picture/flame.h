/*
 * The tree that a flame graph shows: the stacks of one or more profiles under one top node. Threads
 * with the same name are merged. It borrows the profiles' strings. A zeroed struct is empty.
 */
#pragma once

#include "model/profile/profile.h"

#define FLAME_TOP 0 /* the index of the top node, and of its frame */

/* What a frame's colour stands for. */
enum flame_kind {
    FLAME_CODE,
    FLAME_KERNEL,
    FLAME_UNNAMED,
    FLAME_THREAD,
    FLAME_CUT,
    FLAME_WAITING,
    FLAME_PREEMPTED,
};

struct flame {
    struct arena arena;
    /* Set this first to pair two programs. Files and thread names are then ignored. */
    bool by_name;
    VEC(struct location_info) frames;
    struct interner frame_index;
    struct stack_table stacks; /* its frames are indices in `frames` */
};

/* Adds every stack, without weights. `flame_nodes` maps the profile's nodes to the flame's. */
int flame_add(struct flame *flame, const struct profile *profile, const uint32_t **flame_nodes);
/* The same with `by_name`, if the caller has paired the locations: each one's frame is its key + 1.
 */
int flame_add_paired(struct flame *flame, const struct profile *profile, const uint32_t *keys,
                     const uint32_t **flame_nodes);
void flame_fini(struct flame *flame);

enum flame_kind flame_kind_of(const struct location_info *location);
/* "kernel", as the page's scripts and style sheet spell it. */
const char *flame_kind_name(enum flame_kind kind);
