/*
 * PAPI's high-level regions. Unlike tally's own, which are summed, each pass through a region is
 * kept and reported, since PAPI's format has them all.
 */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/interner.h"
#include "base/vec.h"
#include "lib/papi/own_set.h"

/* A reading has these, and then a value for each event. */
enum {
    READING_CYCLES,
    READING_REAL_NS,
    READING_EVENTS
};

struct papi_region_event {
    int code;
    const char *name;
    bool instant; /* reported as read, and not as a difference */
};

/* One pass through a region. Its readings are in its thread's `values`. */
struct papi_region {
    const char *name;
    int64_t parent;               /* or -1 */
    size_t values;                /* the reading at its beginning; once it has ended, its result */
    size_t first_read, last_read; /* indices into `reads`, plus one */
    bool ended;
};

/* One call of PAPI_hl_read(). */
struct papi_region_read {
    size_t values, next;
};

struct papi_region_thread {
    pthread_mutex_t lock; /* against the report, which another thread may write */
    struct papi_own_set set;
    bool estimated;
    VEC(struct papi_region) regions;
    VEC(struct papi_region_read) reads;
    VEC(long long) values;
    int64_t innermost; /* or -1 */
    size_t depth;
    struct arena arena;
    string_vec names;
    struct interner by_name;
    struct papi_region_thread *next_inherited;
};

/* The library's lock guards it. The events are fixed once it is ready. */
struct papi_regions {
    bool ready, off, multiplexed;
    struct arena arena;
    const char *folder;
    VEC(struct papi_region_event) events;
    VEC(struct papi_region_thread *) threads;
    struct papi_region_thread *inherited; /* a parent process's, which are not reported */
};

/* In a forked child: forgets the parent's results. */
void regions_disown(void);

/* From region_setup.c. Reads the environment, and chooses the events and the folder. */
int regions_set_up(struct papi_regions *regions);
/* From region_report.c. */
void regions_report(const struct papi_regions *regions);
