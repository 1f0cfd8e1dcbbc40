/*
 * Tells which threads have inherited the events that were opened on another.
 *
 * A marker is an inherited dummy event on each CPU, which writes a record whenever a thread that
 * has it is switched in or out. One is opened on a thread before its events and one after. A
 * descendant that has run thus shows both markers if it has all the events, and neither if it has
 * none.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "lib/ring/ring.h"
#include "sys/cpuset.h"

enum inheritance {
    INHERITS_NOTHING,
    INHERITS_PART, /* or perhaps all: it shows only the first marker */
    INHERITS_ALL,
};

/* The two markers of one thread. A zeroed struct has none. */
struct marker_pair {
    uint32_t serial; /* 0 if it has none */
    VEC(int) fds;
};

/* A zeroed struct has no rings, and marks nothing. */
struct markers {
    const struct cpuset *cpus;
    VEC(struct ring) rings; /* one for each CPU, in their order */
    struct map by_id;       /* an event's id to its pair's serial and its inheritance */
    struct map seen;        /* a serial and a tid to the inheritance */
    size_t spare_descriptors;
    uint32_t serials;
    bool overflowed; /* records were lost, so INHERITS_NOTHING cannot be trusted */
};

/*
 * An attach goes on without the markers that the kernel or the limits refuse, so the calls that
 * return an int fail only with -ENOMEM. `reserved` is how many descriptors the events still need.
 */
int markers_init(struct markers *markers, const struct cpuset *cpus, size_t reserved);
void markers_fini(struct markers *markers);

/* Call the first before opening the thread's events, and the second once they are all enabled. */
int markers_open_first(struct markers *markers, struct marker_pair *pair, pid_t tid);
int markers_open_second(struct markers *markers, struct marker_pair *pair, pid_t tid);
void markers_close(struct markers *markers, struct marker_pair *pair);

/* Takes the records that have been written so far. */
int markers_drain(struct markers *markers);
enum inheritance markers_seen_on(const struct markers *markers, const struct marker_pair *pair,
                                 pid_t tid);
