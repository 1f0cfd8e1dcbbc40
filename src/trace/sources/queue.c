#include "trace/sources/queue.h"

#include <sys/eventfd.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "stacks/native/arch.h"

enum {
    WAKE_ABOVE = 1 << 20,
    CHUNK_BYTES = 256 << 10,
    LARGE_CHUNK_BYTES = LIMIT_LIVE_STACK + LIMIT_SNAPSHOT + (64 << 10), /* for any sample */
    MOST_SPARE_BYTES = 12 << 20,
    LAYOUT_SLOTS = 256,
    PYTHON_SLOT_BITS = 12,
};

struct thread_layout {
    uint32_t tid;
    struct stack_layout layout;
};

int queue_init(struct record_queue *queue)
{
    *queue = (struct record_queue){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    if (queue->ready < 0)
        return -errno;
    /* Among thousands of threads, a holder that is preempted would stall the source for long. */
    pthread_mutexattr_t attr;
    pthread_mutexattr_init(&attr);
    pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(&queue->lock, &attr) != 0)
        pthread_mutex_init(&queue->lock, NULL);
    pthread_mutexattr_destroy(&attr);
    queue->layouts = calloc(LAYOUT_SLOTS, sizeof *queue->layouts);
    return queue->layouts ? 0 : -ENOMEM;
}

static void free_chunks(struct record_chunk *chunk)
{
    while (chunk) {
        struct record_chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

void queue_fini(struct record_queue *queue)
{
    for (struct record_batch *batch; (batch = queue_take(queue));)
        queue_recycle(queue, batch);
    array_each(spare, queue->spare)
        free_chunks(*spare);
    free(queue->layouts);
    free(queue->pythons);
    fd_close(&queue->ready);
}

static struct record_chunk *empty_chunk(struct record_queue *queue, size_t least)
{
    bool is_large = least > CHUNK_BYTES;
    size_t capacity = is_large ? LARGE_CHUNK_BYTES : CHUNK_BYTES;
    if (least > capacity)
        return NULL;
    pthread_mutex_lock(&queue->lock);
    struct record_chunk *chunk = queue->spare[is_large];
    if (chunk) {
        queue->spare[is_large] = chunk->next;
        queue->spare_bytes[is_large] -= capacity;
    }
    pthread_mutex_unlock(&queue->lock);
    chunk = chunk ? chunk : malloc(sizeof *chunk + capacity);
    if (chunk)
        *chunk = (struct record_chunk){.capacity = capacity};
    return chunk;
}

/* Makes room for that many bytes after the queued record's own. NULL without memory. */
static struct queued_record *append(struct batch_builder *builder,
                                    const struct record_origin *origin, uint64_t time, size_t size)
{
    struct record_batch *batch = builder->batch;
    size += sizeof(struct queued_record);
    if (!batch->last || batch->last->len + size > batch->last->capacity) {
        struct record_chunk *chunk = empty_chunk(builder->queue, size);
        builder->losses.out_of_memory |= !chunk;
        if (!chunk)
            return NULL;
        *(batch->last ? &batch->last->next : &batch->first) = chunk;
        batch->last = chunk;
    }
    struct queued_record *queued = (void *)(batch->last->bytes + batch->last->len);
    *queued = (struct queued_record){time, builder->queue->serials++, origin, (uint32_t)size};
    batch->last->len += size;
    batch->len += size;
    return queued;
}

void queue_set_layout(struct record_queue *queue, uint32_t tid, const struct stack_layout *layout)
{
    pthread_mutex_lock(&queue->lock);
    queue->layouts[tid % LAYOUT_SLOTS] =
        (struct thread_layout){tid, layout ? *layout : (struct stack_layout){0}};
    pthread_mutex_unlock(&queue->lock);
}

static size_t python_slot(const struct python_key *key)
{
    return hash_word(key->code_start ^ key->stack_start) >> (64 - PYTHON_SLOT_BITS);
}

int queue_add_python(struct record_queue *queue, const struct python_program *program)
{
    if (queue->add_python)
        return queue->add_python(queue->source, program);
    pthread_mutex_lock(&queue->lock);
    struct python_program *pythons = queue->pythons =
        queue->pythons ?: calloc(1 << PYTHON_SLOT_BITS, sizeof *program);
    if (pythons)
        pythons[python_slot(&program->key)] = *program;
    pthread_mutex_unlock(&queue->lock);
    return pythons ? 0 : -ENOMEM;
}

bool queue_find_python(struct record_queue *queue, const struct python_key *key,
                       struct python_layout *layout)
{
    pthread_mutex_lock(&queue->lock);
    const struct python_program *program =
        queue->pythons ? &queue->pythons[python_slot(key)] : NULL;
    bool is_found = program && memcmp(&program->key, key, sizeof *key) == 0;
    if (is_found)
        *layout = program->layout;
    pthread_mutex_unlock(&queue->lock);
    return is_found;
}

static struct stack_copy useful_stack(struct record_queue *queue, const struct sample *sample,
                                      struct saved_regs *saved)
{
    if (!sample->stack || !sample->register_abi)
        return (struct stack_copy){0};
    struct stack_copy copy = {sample->registers[ARCH_SAMPLED_SP], sample->stack,
                              sample->stack_size & ~7ULL};
    pthread_mutex_lock(&queue->lock);
    const struct thread_layout *known = &queue->layouts[sample->tid % LAYOUT_SLOTS];
    if (known->tid == sample->tid)
        stack_layout_trim(&known->layout, &copy, saved);
    pthread_mutex_unlock(&queue->lock);
    return copy;
}

void batch_add_sample(struct batch_builder *builder, const struct record_origin *origin,
                      const struct sample *sample, uint16_t misc)
{
    size_t waiting = builder->queued_bytes + builder->batch->len;
    builder->batch->copied_bytes +=
        sample->stack_size + sample->goroutine_size + sample->snapshot_size;
    if (waiting > (origin->is_vital ? LIMIT_QUEUED_VITAL : LIMIT_QUEUED)) {
        builder->losses.dropped++;
        if (origin->is_vital)
            batch_see_loss(builder, sample->time);
        return;
    }
    struct saved_regs saved[LAYOUT_RETURNS];
    struct stack_copy copy = useful_stack(builder->queue, sample, saved);
    if (waiting > LIMIT_QUEUED_WHOLE && copy.size > LIMIT_TRIMMED_STACK) {
        copy.size = LIMIT_TRIMMED_STACK;
        builder->losses.trimmed++;
    }
    struct sample fields = *sample;
    fields.stack_size = 0;
    size_t size = sample_encode(&fields, origin->attr, misc, NULL);
    size_t goroutine_size = copy.size ? sample->goroutine_size & ~7ULL : 0;
    size_t saved_size = copy.saved_count * sizeof *saved;
    size_t snapshot_size = min_u64(sample->snapshot_size, LIMIT_SNAPSHOT) & ~7ULL;
    size_t copied = copy.size + goroutine_size + snapshot_size;
    struct queued_record *queued =
        append(builder, origin, sample->time, size + copied + saved_size);
    if (!queued)
        return;
    sample_encode(&fields, origin->attr, misc, queued->record);
    queued->stack_size = (uint32_t)copy.size;
    char *stack = (char *)queued->record + size;
    if (copy.size)
        memcpy(stack, copy.bytes, copy.size);
    queued->goroutine_size = (uint32_t)goroutine_size;
    if (goroutine_size)
        memcpy(stack + copy.size, sample->goroutine, goroutine_size);
    queued->snapshot_size = (uint32_t)snapshot_size;
    if (snapshot_size)
        memcpy(stack + copy.size + goroutine_size, sample->snapshot, snapshot_size);
    memcpy(stack + copied, saved, saved_size);
}

void batch_add(struct batch_builder *builder, const struct record_origin *origin,
               const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        if (sample_decode(record, origin->attr, &sample) == 0)
            batch_add_sample(builder, origin, &sample, record->misc);
        return;
    }
    struct queued_record *queued =
        append(builder, origin, record_time(record, origin->attr->sample_type), record->size);
    if (queued)
        memcpy(queued->record, record, record->size);
    builder->maps_code |= record->type == PERF_RECORD_MMAP2;
}

bool batch_begin(struct batch_builder *builder, struct record_queue *queue)
{
    *builder = (struct batch_builder){queue, calloc(1, sizeof *builder->batch)};
    pthread_mutex_lock(&queue->lock);
    builder->queued_bytes = queue->bytes;
    queue->losses.out_of_memory |= !builder->batch;
    pthread_mutex_unlock(&queue->lock);
    return builder->batch;
}

void batch_end(struct batch_builder *builder, uint64_t time)
{
    struct record_queue *queue = builder->queue;
    builder->batch->time = time;
    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = builder->batch;
    queue->last = builder->batch;
    queue->bytes += builder->batch->len;
    queue->losses.dropped += builder->losses.dropped;
    queue->losses.trimmed += builder->losses.trimmed;
    queue->losses.damaged |= builder->losses.damaged;
    queue->losses.filled |= builder->losses.filled;
    queue->losses.out_of_memory |= builder->losses.out_of_memory;
    /* Unwinding many samples at once keeps the tables in the CPU's cache, so samples can wait. A
     * new mapping cannot: its file must be opened while the process is still there. */
    bool urgent = builder->maps_code || queue->bytes > WAKE_ABOVE ||
                  (queue_hurries(queue) && (builder->batch->len || queue->bytes));
    pthread_mutex_unlock(&queue->lock);
    if (urgent)
        eventfd_write(queue->ready, 1);
}

struct record_batch *queue_take(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct record_batch *batch = queue->first;
    if (batch)
        queue->first = batch->next;
    pthread_mutex_unlock(&queue->lock);
    return batch;
}

void queue_recycle(struct record_queue *queue, struct record_batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    queue->bytes -= batch->len;
    for (struct record_chunk **link = &batch->first; *link;) {
        struct record_chunk *chunk = *link;
        bool is_large = chunk->capacity > CHUNK_BYTES;
        if (queue->spare_bytes[is_large] >= MOST_SPARE_BYTES) {
            link = &chunk->next;
            continue;
        }
        *link = chunk->next;
        chunk->next = queue->spare[is_large];
        queue->spare[is_large] = chunk;
        queue->spare_bytes[is_large] += chunk->capacity;
    }
    pthread_mutex_unlock(&queue->lock);
    /* Memory that only a burst needed goes back to the system. */
    free_chunks(batch->first);
    free(batch);
}

struct queue_losses queue_losses(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct queue_losses losses = queue->losses;
    pthread_mutex_unlock(&queue->lock);
    return losses;
}
