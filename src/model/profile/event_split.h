/*
 * A profile's events one at a time, each with only its own stacks, so that going through all of
 * them does not take the events times the stacks.
 */
#pragma once

#include "model/profile/profile.h"

/* Set `whole`, and zero the rest. */
struct event_split {
    const struct profile *whole;
    struct profile part; /* borrows all but its stacks from the whole */
    /* Each of these is an index plus one, so that 0 is none. */
    uint32_t *first_weight; /* for each event, its first weight */
    uint32_t *next_weight;  /* for each weight, the next of its event */
    uint32_t *part_node;    /* for each of the whole's nodes, the part's */
    VEC(uint32_t)
    used_nodes; /* the whole's nodes that the event has; left empty among few events */
};

void event_split_fini(struct event_split *split);
/* A profile that has all of the event's stacks, and may be the whole. It is good until the next
 * call. */
int event_split_get(struct event_split *split, uint32_t event, const struct profile **part);
