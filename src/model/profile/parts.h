/*
 * A profile's events one at a time, each with only its own stacks, so that going through all of
 * them does not take the events times the stacks.
 */
#pragma once

#include "model/profile/profile.h"

/* Set `whole`, and zero the rest. */
struct parts {
    const struct profile *whole;
    struct profile part; /* borrows all but its stacks from the whole */
    /* Each of these is an index plus one, so that 0 is none. */
    uint32_t *first;    /* for each event, its first weight */
    uint32_t *next;     /* for each weight, the next of its event */
    uint32_t *moved;    /* for each of the whole's nodes, the part's */
    VEC(uint32_t) used; /* the whole's nodes that the event has; left empty among few events */
};

void parts_fini(struct parts *parts);
/* A profile that has all of the event's stacks, and may be the whole. It is good until the next
 * call. */
int parts_get(struct parts *parts, uint32_t event, const struct profile **part);
