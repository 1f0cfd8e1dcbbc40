/*
 * The bounded queue of records between a source's thread and the recorder, so that a slow step of
 * the recorder (loading an unwind table, a disk) loses nothing. It keeps only the useful part of
 * each stack. Under pressure it trims stacks, and then drops samples and counts them, the vital
 * ones last; other records always fit.
 */
#pragma once

#include <pthread.h>

#include "lib/ring/sample.h"
#include "stacks/native/stack_layout.h"
#include "stacks/python/walk.h"

enum {
    HURRIED_MS = 8 /* between batches, while the recorder must read processes that move on */
};

/* The event that a record came from. */
struct record_origin {
    const struct perf_event_attr *attr;
    uint32_t series; /* in the setup's plan */
    bool is_vital;   /* for --wall, where one dropped sample can break a chain of waits */
};

/* A sample's stack may be too large for a record, so it follows the record. */
struct queued_record {
    uint64_t time;
    uint64_t serial; /* orders records that have the same time */
    const struct record_origin *origin;
    uint32_t size; /* of this struct, the record, the stack, and the saved registers after that */
    uint32_t stack_size;
    uint32_t goroutine_size, snapshot_size; /* they lie between the stack and the saved registers */
    struct perf_event_header record[];
};

/* Whole records. Only a record that does not fit the usual size gets a large chunk. */
struct record_chunk {
    struct record_chunk *next;
    size_t len, capacity;
    char bytes[];
};

/* The records from one drain of all the buffers. */
struct record_batch {
    struct record_batch *next;
    struct record_chunk *first, *last;
    size_t len;
    uint64_t copied_bytes; /* of stacks, before any was trimmed */
    uint64_t lost_since;   /* 0, or the time from which any record may be missing, until `time` */
    uint64_t time; /* when the drain ended; any earlier record is in this batch or the next */
};

struct queue_losses {
    uint64_t dropped, trimmed; /* samples */
    bool damaged;              /* the source met a record that made no sense */
    bool filled;               /* one of the source's own buffers was full at some time */
    bool out_of_memory;
};

struct record_queue {
    int ready;        /* an eventfd, readable when there are batches that should not wait */
    uint64_t serials; /* only the source's thread uses it */
    /* If it is set, the recorder calls it when a stack at `sp` went on beyond its copy. */
    void (*deepen)(void *source, uint64_t sp);
    /* If it is set, it takes the place of `pythons`. */
    int (*add_python)(void *source, const struct python_program *program);
    void *source;
    bool hurries; /* atomic */

    pthread_mutex_t lock; /* for the rest */
    struct thread_layout *layouts;
    struct python_program *pythons; /* a cache, or NULL */
    struct record_batch *first, *last;
    struct record_chunk *spare[2]; /* of the usual size, and large */
    size_t spare_bytes[2];
    size_t bytes; /* in batches that have not been recycled */
    struct queue_losses losses;
};

/* Call queue_fini() even on failure. */
int queue_init(struct record_queue *queue);
void queue_fini(struct record_queue *queue);

/* For the source's thread. It may set `losses.damaged` and `losses.filled`. */
struct batch_builder {
    struct record_queue *queue;
    struct record_batch *batch;
    size_t queued_bytes;
    struct queue_losses losses;
    bool maps_code;
};

/* False without memory; the records can then wait for the next drain. */
bool batch_begin(struct batch_builder *builder, struct record_queue *queue);
void batch_add(struct batch_builder *builder, const struct record_origin *origin,
               const struct perf_event_header *record);
/* For a sample that is not in a record. Its stack may have up to LIMIT_LIVE_STACK bytes. */
void batch_add_sample(struct batch_builder *builder, const struct record_origin *origin,
                      const struct sample *sample, uint16_t misc);
static inline void batch_see_loss(struct batch_builder *builder, uint64_t since)
{
    builder->batch->lost_since = min_u64(builder->batch->lost_since ?: UINT64_MAX, since);
}
void batch_end(struct batch_builder *builder, uint64_t time);
bool queue_find_python(struct record_queue *queue, const struct python_key *key,
                       struct python_layout *layout);
static inline bool queue_hurries(const struct record_queue *queue)
{
    return __atomic_load_n(&queue->hurries, __ATOMIC_RELAXED);
}

/* For the recorder. */

/* The oldest waiting batch, or NULL. */
struct record_batch *queue_take(struct record_queue *queue);
void queue_recycle(struct record_queue *queue, struct record_batch *batch);
struct queue_losses queue_losses(struct record_queue *queue);
/* Says which parts of the thread's stack are worth keeping; with NULL, all of it. */
void queue_set_layout(struct record_queue *queue, uint32_t tid, const struct stack_layout *layout);

/* Asks the source to copy the Python frames of that program. It may forget it again. */
int queue_add_python(struct record_queue *queue, const struct python_program *program);
static inline void queue_set_hurry(struct record_queue *queue, bool hurries)
{
    __atomic_store_n(&queue->hurries, hurries, __ATOMIC_RELAXED);
}

#define batch_each(queued, batch)                                                 \
    for (struct record_chunk *chunk = (batch)->first; chunk; chunk = chunk->next) \
        for (struct queued_record *queued = (void *)chunk->bytes;                 \
             (char *)queued < chunk->bytes + chunk->len;                          \
             queued = (void *)((char *)queued + queued->size))

/* Decodes a queued sample, with its stack. */
static inline int queued_sample(const struct queued_record *queued, struct sample *sample)
{
    TRY(sample_decode(queued->record, queued->origin->attr, sample));
    sample->stack_size = queued->stack_size;
    sample->stack = sample->stack_size ? (const char *)queued->record + queued->record->size : NULL;
    sample->goroutine = (const char *)queued->record + queued->record->size + queued->stack_size;
    sample->goroutine_size = queued->goroutine_size;
    sample->snapshot = sample->goroutine + sample->goroutine_size;
    sample->snapshot_size = queued->snapshot_size;
    return 0;
}

/* What stands in for the outer part of a sample's stack. */
static inline const struct saved_regs *queued_saved_regs(const struct queued_record *queued,
                                                         size_t *count)
{
    size_t before = (size_t)queued->record->size + queued->stack_size + queued->goroutine_size +
                    queued->snapshot_size;
    *count = (queued->size - sizeof *queued - before) / sizeof(struct saved_regs);
    return (const void *)((const char *)queued->record + before);
}
