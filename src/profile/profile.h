/*
 * A recording added up. Memory follows the distinct stacks, not the samples: frames and stacks are
 * interned as they come, and named only afterwards, once each.
 */
#pragma once

#include "counter/notes.h"
#include "perfdata/reader.h"
#include "process/process.h"
#include "unwind/walk.h"

#define NO_NODE UINT32_MAX

struct function {
    const char *name;
    const char *file; /* "" for a thread's name, or a mark such as [cut] */
    bool in_kernel;
};

/* A stack: a parent stack and one more frame. A root's frame is the thread's name. */
struct node {
    uint32_t parent;
    uint32_t frame; /* in `frames` while reading, and in `functions` afterwards */
};

struct weight {
    uint32_t event, node;
    uint64_t samples, period;
};

/* An interned set of nodes, and what the samples gave each. */
struct stack_table {
    VEC(struct node) nodes;
    struct map node_index;
    VEC(struct weight) weights;
    struct map weight_index;
};

struct event_total {
    const char *name;
    enum event_role role;
    bool is_time; /* its periods are nanoseconds */
    uint64_t samples, period;
};

/* A zeroed struct is empty. */
struct profile {
    struct arena arena;
    VEC(struct event_total) events;
    VEC(struct function) functions;
    struct stack_table stacks; /* by function */
    uint64_t qualities[STACK_QUALITIES];
    uint64_t lost, throttled;
    struct notes notes;
    const char *damage; /* why the file ended early; NULL if it did not */
};

int profile_read(struct profile *profile, const char *path, struct tally_error *err);
void profile_fini(struct profile *profile);

/* Whether its events are the parts of --wall, which are shown as one. */
bool profile_is_wall(const struct profile *profile);

int stack_intern(struct stack_table *table, uint32_t parent, uint32_t frame, uint32_t *node);
int stack_add(struct stack_table *table, struct weight weight);
void stack_table_fini(struct stack_table *table);
