/* What tracker.c gathers from the rings, and tracker_rows.c turns into counts. */
#pragma once

#include "base/map.h"
#include "lib/counter/tracker.h"
#include "lib/ring/ring.h"

enum entry_type {
    ENTRY_FORK,
    ENTRY_NAME,
    ENTRY_EXIT,  /* a task's final reading of one event on one CPU */
    ENTRY_GONE,  /* it has exited, perhaps with nothing counted */
    ENTRY_SHARE, /* in `raw`, what its samples stood for; in a sideband ring, its time there */
};

struct entry {
    uint64_t time;
    enum entry_type type;
    uint32_t ring;
    pid_t pid, tid;
    union {
        pid_t creator;
        char comm[COMM_SIZE];
        struct reading reading;
    };
};

/* A task's stay on a CPU. */
struct stay {
    pid_t pid, tid; /* 0 if no task is known to be there */
    uint64_t since;
};

struct tracked_ring {
    struct ring ring;
    const struct open_event *cell;
    struct stay stay;
    struct reading given; /* the part of the cell's total that tasks have been given */
};

struct tracker {
    struct counter_set *set;
    VEC(struct tracked_ring) rings;
    VEC(struct entry) entries;
    struct map shares; /* a ring and a task to their ENTRY_SHARE */
    struct map forks;  /* a tid to how many tasks have had it */
    uint32_t draining; /* the ring that records now come from */
    uint64_t turned_on;
    struct census census;
    bool keeps_entries, on;
    bool overflowed; /* the ring being drained */
    bool lost, throttled;
};

/* Whether, with no exit records, each occurrence of the event can be put down to its task. */
bool tracker_samples_exactly(const struct series *series, const struct member *member);
