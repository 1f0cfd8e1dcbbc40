/*
 * Connects the stages of a recording:
 *
 *     source -> ordering -> stack builder -> sink
 *
 * It never sleeps; session.h has the loop that steps it. One thread at a time.
 */
#pragma once

#include "trace/recorder/allocations.h"
#include "trace/recorder/disturbance.h"
#include "trace/recorder/held_samples.h"
#include "trace/recorder/ordering.h"
#include "trace/recorder/wall.h"
#include "trace/sources/source.h"

/* Where the recorder's owner wants a turn between two records. It must then move the boundary. */
struct boundary {
    uint64_t time;  /* before the first record that is later */
    uint64_t bytes; /* or once the writer's flushed and pending bytes are as many */
    void (*reach)(void *context, uint64_t next_time);
    void *context;
};

struct recorder {
    const struct setup *setup;
    struct notes *notes;
    struct sample_source *source;
    struct ordering ordering;
    struct recorded_tasks tasks;
    struct runtimes runtimes;
    struct stack_builder stacks;
    struct held_samples held;
    struct wall wall;
    struct allocations allocations;
    struct record_sink sink;
    struct boundary boundary;
    uint64_t stopped_at; /* once it is set, no more records are taken */
    uint64_t ended_at;   /* after recorder_finish() */

    int failure;     /* the errno of the first error; the recording then lacks something */
    bool unfollowed; /* the kernel has detached its events from some task */
    uint64_t lost_sideband;
    uint64_t lost_by_pmu; /* the part of the sink's `lost` that never got as far as a ring */
    struct disturbance disturbance;
    struct queue_losses losses; /* as of the latest flush */
};

/* Call recorder_fini() even on failure, and before the source is closed. */
int recorder_init(struct recorder *recorder, const struct setup *setup,
                  struct sample_source *source, struct writer *writer, struct notes *notes);
void recorder_fini(struct recorder *recorder);

/* Starts the source, and adds the tasks and mappings that the target has already. */
void recorder_start(struct recorder *recorder, bool enabled);
/* Turns one event on or off, or with NULL all. False if there is no such event. */
bool recorder_enable(struct recorder *recorder, const char *event, bool on);
/* Takes a bounded part of what the source has queued. The queue stays ready if more is left. */
void recorder_step(struct recorder *recorder);
/* Makes the output hold everything that has been taken. */
void recorder_flush(struct recorder *recorder);
/* Flushes all that belongs before that time. Later records may need nothing that came earlier. */
void recorder_end_part(struct recorder *recorder, uint64_t time, bool ends_file);
/* After that: adds the records that a reader needs in order to begin here. */
void recorder_begin_part(struct recorder *recorder);
/* Stops the source and takes the rest. The caller flushes the writer, after its own notes. */
void recorder_finish(struct recorder *recorder);

/* As of the latest flush. */
static inline uint64_t recorder_lost_in_rings(const struct recorder *recorder)
{
    return recorder->sink.lost - recorder->losses.dropped - recorder->lost_by_pmu;
}
