/* What tracker.c gathers from the rings, and tracker_rows.c turns into counts. */
#pragma once

#include "base/map.h"
#include "lib/counter/tracker.h"
#include "lib/ring/ring.h"

enum tracker_entry_type {
    ENTRY_FORK,
    ENTRY_NAME,
    ENTRY_EXIT,  /* a task's final reading of one event on one CPU */
    ENTRY_GONE,  /* it has exited, perhaps with nothing counted */
    ENTRY_SHARE, /* `raw` is the sum of its samples' periods, or in a sideband ring its CPU time */
};

struct tracker_entry {
    uint64_t time;
    enum tracker_entry_type type;
    uint32_t ring;
    pid_t pid, tid;
    union {
        pid_t creator;
        char comm[COMM_SIZE];
        struct reading reading;
    };
};

/* The task that is running on a CPU, and since when. */
struct running_task {
    pid_t pid, tid; /* 0 if no task is known to be there */
    uint64_t since;
};

struct tracked_ring {
    struct ring ring;
    const struct open_event *opened;
    struct running_task running;
    struct reading attributed; /* the part of the event's total that is attributed to tasks */
};

struct tracker {
    struct counter_set *set;
    VEC(struct tracked_ring) rings;
    VEC(struct tracker_entry) entries;
    struct map shares; /* a ring and a task to their ENTRY_SHARE */
    struct map forks;  /* a tid to how many tasks have had it */
    uint32_t draining; /* the ring that records now come from */
    uint64_t turned_on;
    struct task_counts task_counts;
    bool keeps_entries, on;
    bool overflowed; /* whether the current ring did */
    bool lost, throttled;
};

/* Whether sampling attributes every occurrence of the event to its task, without exit records. */
bool tracker_samples_exactly(const struct series *series, const struct member *member);
