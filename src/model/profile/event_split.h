/*
 * Gives each event of a profile with only its own stacks. Without this, a pass over all events
 * would take time in proportion to the events times the stacks.
 */
#pragma once

#include "model/profile/profile.h"

/* Set `whole`, and zero the rest. */
struct event_split {
    const struct profile *whole;
    struct profile part; /* it borrows everything but its stacks from the whole */
    /* These arrays hold an index plus one, so that 0 means none. */
    uint32_t *first_weight; /* for each event, its first weight */
    uint32_t *next_weight;  /* for each weight, the next of its event */
    uint32_t *part_node;    /* for each node of the whole, its index in the part */
    /* The nodes of the whole that the event uses. It stays empty if there are few events. */
    VEC(uint32_t) used_nodes;
};

void event_split_fini(struct event_split *split);
/*
 * Gives a profile with all of the event's stacks, which may be the whole. It is valid until the
 * next call.
 */
int event_split_get(struct event_split *split, uint32_t event, const struct profile **part);
