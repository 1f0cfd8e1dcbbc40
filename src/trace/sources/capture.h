/*
 * The rings of a recording, and the thread that empties them into a bounded queue.
 *
 * That thread does nothing else, so a slow step elsewhere (loading an unwind table, a disk) loses
 * nothing. It keeps only the valid part of each stack. Under pressure it trims stacks, then drops
 * samples and counts them; records of mappings and tasks always fit. Those have small rings of
 * their own, which wake it at once, so that a short-lived program's file is opened while it is
 * still there.
 */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "lib/counter/set.h"
#include "lib/ring/sample.h"
#include "stacks/native/outline.h"

/* A record in a batch. */
struct captured {
    uint64_t time;
    uint64_t serial; /* the order of capture, for records of the same time */
    uint32_t source; /* index in the capture's `sources` */
    uint32_t size;   /* of this, the record, and the islands of its stack that follow it */
    struct perf_event_header record[];
};

/* Whole records. Chunks are of one size, so that the queue's memory is only what its peak needed.
 */
struct chunk {
    struct chunk *next;
    size_t len;
    char bytes[256 << 10];
};

/* What one pass over all the rings found. */
struct batch {
    struct batch *next;
    struct chunk *first, *last;
    size_t len;
    uint64_t time; /* just after the pass: anything earlier is in this batch or the next */
};

struct capture_ring {
    struct ring ring; /* the sideband's are the small ones */
    int cpu;
};

enum {
    OUTLINES = 256
};

struct capture {
    /* These do not change once the thread runs. */
    VEC(struct capture_ring) rings;
    VEC(const struct open_event *) cells;
    VEC(const struct member *) sources;
    struct map by_id;
    uint32_t sideband; /* its series */
    size_t pages;
    uint64_t clock_offset; /* take it from clock_now() to get a time as the records have it */
    int ready;             /* an eventfd: readable when there are batches that should not wait */
    int stop;
    pthread_t thread;
    bool running;

    uint64_t serials; /* only the thread uses it */

    pthread_mutex_t lock; /* for the rest */
    struct thread_outline {
        uint32_t tid;
        struct outline outline;
    } * outlines;
    struct batch *full, *last;
    struct chunk *spare;
    size_t spare_count;
    size_t queued; /* bytes that have been handed over and not given back */
    uint64_t dropped, trimmed;
    bool damaged;
    bool filled; /* at some time a ring had no room for a record of the largest size */
};

/* Maps rings of `pages` for the set's events, or as many as fit. Call capture_fini() even on
 * failure. */
int capture_open(struct capture *capture, const struct counter_set *set, uint32_t sideband,
                 size_t pages, struct tally_error *err);
int capture_start(struct capture *capture, struct tally_error *err);
/* Ends the thread after a last pass. */
void capture_stop(struct capture *capture);
void capture_fini(struct capture *capture);

/* The oldest waiting batch, or NULL. */
struct batch *capture_take(struct capture *capture);
void capture_give_back(struct capture *capture, struct batch *batch);
/* For capture_fini(). */
void capture_free_queue(struct capture *capture);

/* Tells which parts of the thread's stack are worth copying; with NULL, all of it. */
void capture_set_outline(struct capture *capture, uint32_t tid, const struct outline *outline);

static inline const struct island *islands_of(const struct captured *captured, size_t *count)
{
    *count = (captured->size - sizeof *captured - captured->record->size) / sizeof(struct island);
    return (const void *)((const char *)captured->record + captured->record->size);
}

/* The samples that the kernel could not write; false before Linux 6.0, which does not count them.
 */
bool capture_lost(const struct capture *capture, uint64_t *lost);

/* The fields that every event of a recording must ask for; they place the id and the time. */
#define CAPTURE_SAMPLE_TYPE \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* What then ends every record that is no sample. */
struct record_trailer {
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, reserved;
    uint64_t id;
};

static inline const struct record_trailer *trailer_of(const struct perf_event_header *record)
{
    return (const struct record_trailer *)(const void *)((const char *)record + record->size) - 1;
}
