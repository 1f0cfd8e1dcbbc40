/*
 * The regions' state. It is the library's only global state that changes after it is set up.
 *
 * Each thread has counters, a stack and totals of its own, and takes no lock to use them. The
 * registry's lock guards the list of threads and each thread's list of entries. A report reads a
 * running thread's totals under that thread's sequence count.
 */
#pragma once

#include <pthread.h>

#include "lib/api/counters.h"
#include "lib/region/summary.h"

struct event_totals {
    struct reading inclusive, exclusive;
    uint64_t min, max; /* of one call, scaled for multiplexing but not to the unit */
};

/* One region in one thread. */
struct region_entry {
    const char *name;
    uint64_t calls;
    uint64_t depth; /* how many times it is on the stack */
    struct event_totals totals[];
};

struct region_frame {
    struct region_entry *entry;
    struct frame_readings {
        struct reading start, nested;
    } readings[];
};

enum {
    RECENT_NAMES = 32
};

struct region_thread_state {
    struct tally_counters *counters; /* NULL once the thread has ended */
    size_t events;
    size_t frame_size;
    char *frames;
    size_t depth, room;
    uint64_t sequence;                         /* odd while the totals change */
    struct region_entry *recent[RECENT_NAMES]; /* by the address of the name last used for them */
    uint64_t mismatches;
    struct reading now[LIMIT_REGION_EVENTS];

    struct arena arena;
    struct interner by_name; /* of `entries` */
    VEC(struct region_entry *) entries;
    pid_t tid;
    char comm[COMM_SIZE];
    struct region_thread_state *next;
};

struct calibration {
    double pair_ns;
    uint64_t overhead[LIMIT_REGION_EVENTS]; /* the least that an empty region counted */
};

/* An event as the first thread opened it. Its strings are the registry's. */
struct known_event {
    struct region_event described;
    double scale;
    bool skewed;
    bool shown; /* false for a default event that this machine lacks */
};

struct registry {
    pthread_mutex_t lock;
    bool hooked; /* the handlers for exit, fork and the end of a thread are in place */
    bool configured, forked;
    pthread_key_t key;
    struct notes notes;               /* its arena holds the registry's strings too */
    const char *events_text, *output; /* from the environment, at the first call */
    VEC(struct known_event) events;
    bool reports_to_stat; /* `output` is in the folder of `tally stat --regions` */
    size_t
        thread_descriptors;   /* how many one thread's counters take; 0 until one has opened them */
    uint64_t starved_threads; /* those that could not count for lack of descriptors */
    struct tally_error error; /* of the latest thread that could not count */
    struct calibration calibration;
    struct region_thread_state *threads, *last;
    struct region_thread_state *abandoned; /* the parent's other threads, after a fork */
    size_t ended;                          /* threads in the list that have ended */
    struct region_summary folded; /* the totals of those that ended after the list was full */
    uint64_t failed_threads, unclosed, mismatches;
};

extern struct registry region_registry;
extern __thread struct region_thread_state *region_thread
    __attribute__((tls_model("initial-exec")));

/* Gives the calling thread its state. */
int registry_join(void);
/* Measures begin and end on this thread, which has used no region yet. */
void region_calibrate(struct calibration *calibration);
/* Reads the environment, once. It needs the lock. */
void registry_configure(struct registry *registry);

/* Adds a thread's totals, as its own share or to that of many ended threads. It needs the lock. */
int report_add_thread(const struct registry *registry, const struct region_thread_state *thread,
                      bool named, struct region_summary *summary);
void report_at_exit(void);
