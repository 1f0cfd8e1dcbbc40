/* The thread that empties the rings, and the queue between it and the recorder. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/bounds.h"
#include "stacks/native/arch.h"
#include "sys/clock.h"
#include "trace/sources/capture.h"

enum {
    PASS_EVERY_MS = 100,
    SHORTEST_PAUSE_NS = 500000, /* a storm of forks must not become a storm of wake-ups */
    WAKE_ABOVE = 1 << 20,
    MOST_SPARE_CHUNKS = 48,
};

struct pass {
    struct capture *capture;
    struct batch *batch;
    size_t queued;
    uint64_t dropped, trimmed;
    bool maps_code;
};

static struct chunk *empty_chunk(struct capture *capture)
{
    pthread_mutex_lock(&capture->lock);
    struct chunk *chunk = capture->spare;
    if (chunk) {
        capture->spare = chunk->next;
        capture->spare_count--;
    }
    pthread_mutex_unlock(&capture->lock);
    chunk = chunk ? chunk : malloc(sizeof *chunk);
    if (chunk) {
        chunk->next = NULL;
        chunk->len = 0;
    }
    return chunk;
}

static struct captured *extend(struct pass *pass, size_t size)
{
    struct batch *batch = pass->batch;
    size += sizeof(struct captured);
    if (!batch->last || batch->last->len + size > sizeof batch->last->bytes) {
        struct chunk *chunk = empty_chunk(pass->capture);
        if (!chunk)
            return NULL;
        *(batch->last ? &batch->last->next : &batch->first) = chunk;
        batch->last = chunk;
    }
    struct captured *captured = (void *)(batch->last->bytes + batch->last->len);
    captured->size = (uint32_t)size;
    captured->serial = pass->capture->serials++;
    batch->last->len += size;
    batch->len += size;
    return captured;
}

void capture_set_outline(struct capture *capture, uint32_t tid, const struct outline *outline)
{
    pthread_mutex_lock(&capture->lock);
    capture->outlines[tid % OUTLINES] =
        (struct thread_outline){tid, outline ? *outline : (struct outline){0}};
    pthread_mutex_unlock(&capture->lock);
}

static struct stack_copy useful_part(struct capture *capture, const struct sample *sample,
                                     struct island *islands)
{
    if (!sample->stack || !sample->register_abi)
        return (struct stack_copy){0};
    struct stack_copy copy = {sample->registers[ARCH_SAMPLED_SP], sample->stack,
                              sample->stack_size & ~7ULL};
    pthread_mutex_lock(&capture->lock);
    const struct thread_outline *known = &capture->outlines[sample->tid % OUTLINES];
    if (known->tid == sample->tid)
        outline_thin(&known->outline, &copy, islands);
    pthread_mutex_unlock(&capture->lock);
    return copy;
}

/* The stack is a sample's last field: its size, its bytes, and how many of them are valid. */
static struct captured *copy_sample(struct pass *pass, const struct perf_event_header *record,
                                    const struct sample *sample)
{
    size_t waiting = pass->queued + pass->batch->len;
    if (waiting > LIMIT_QUEUED)
        return NULL;
    size_t head = sample->stack ? (size_t)(sample->stack - (const char *)record) : record->size;
    struct island islands[OUTLINE_MARKS];
    struct stack_copy copy = useful_part(pass->capture, sample, islands);
    uint64_t kept = copy.size;
    if (waiting > LIMIT_QUEUED_WHOLE && kept > LIMIT_TRIMMED_STACK) {
        kept = LIMIT_TRIMMED_STACK;
        pass->trimmed++;
    }
    size_t size = head + (kept ? kept + sizeof kept : 0);
    struct captured *captured = extend(pass, size + copy.island_count * sizeof *islands);
    if (!captured)
        return NULL;
    char *to = memcpy(captured->record, record, head + kept);
    captured->record->size = (uint16_t)size;
    if (sample->stack)
        memcpy(to + head - sizeof kept, &kept, sizeof kept);
    if (kept)
        memcpy(to + head + kept, &kept, sizeof kept);
    memcpy(to + size, islands, copy.island_count * sizeof *islands);
    return captured;
}

static int copy_record(void *context, const struct perf_event_header *record)
{
    struct pass *pass = context;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (record->size < sizeof *record + sizeof(struct record_trailer))
        return 0;
    /* A sample's two ends are far apart, and the next one is most likely of the same size. */
    __builtin_prefetch((const char *)record + record->size);
    __builtin_prefetch((const char *)record + 2 * (size_t)record->size - sizeof(uint64_t));
    uint32_t source = map_get(&pass->capture->by_id,
                              is_sample ? *(const uint64_t *)(record + 1) : trailer_of(record)->id);
    struct sample sample = {0};
    if (source == MAP_NONE ||
        (is_sample &&
         sample_decode(record, &pass->capture->sources.items[source]->attr.f, &sample) < 0))
        return 0;
    struct captured *captured =
        is_sample ? copy_sample(pass, record, &sample) : extend(pass, record->size);
    if (!captured) {
        pass->dropped++;
        return 0;
    }
    pass->maps_code |= record->type == PERF_RECORD_MMAP2;
    if (!is_sample)
        memcpy(captured->record, record, record->size);
    captured->time = is_sample ? sample.time : trailer_of(record)->time;
    captured->source = source;
    return 0;
}

static void make_pass(struct capture *capture)
{
    struct pass pass = {capture, calloc(1, sizeof *pass.batch)};
    if (!pass.batch)
        return;
    pthread_mutex_lock(&capture->lock);
    pass.queued = capture->queued;
    pthread_mutex_unlock(&capture->lock);
    bool damaged = false;
    bool filled = false;
    vec_each(ring, &capture->rings) {
        uint64_t tail = ring->ring.page->data_tail;
        damaged |= ring_drain(&ring->ring, copy_record, &pass) < 0;
        /* From the old tail, since the kernel saw none of this pass's room until its end. */
        uint64_t used = __atomic_load_n(&ring->ring.page->data_head, __ATOMIC_RELAXED) - tail;
        filled |= !ring->ring.small && used + UINT16_MAX > ring->ring.size;
    }
    pass.batch->time = clock_now() - capture->clock_offset;

    pthread_mutex_lock(&capture->lock);
    *(capture->full ? &capture->last->next : &capture->full) = pass.batch;
    capture->last = pass.batch;
    capture->queued += pass.batch->len;
    capture->dropped += pass.dropped;
    capture->trimmed += pass.trimmed;
    capture->damaged |= damaged;
    capture->filled |= filled;
    /* Unwinding many samples at a time finds its tables in the cache, so only a new file cannot
     * wait. */
    bool urgent = pass.maps_code || capture->queued > WAKE_ABOVE;
    pthread_mutex_unlock(&capture->lock);
    if (urgent)
        eventfd_write(capture->ready, 1);
}

static void *read_rings(void *context)
{
    struct capture *capture = context;
    /* It runs for microseconds, but must do so on time. An ordinary user is refused, which is fine.
     */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    /* Edge-triggered, since the event of a task that has ended stays readable for ever. */
    GUARD(fd_close) int epoll = epoll_create1(EPOLL_CLOEXEC);
    vec_each(cell, &capture->cells)
        epoll_ctl(epoll, EPOLL_CTL_ADD, (*cell)->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    epoll_ctl(epoll, EPOLL_CTL_ADD, capture->stop, &(struct epoll_event){.events = EPOLLIN});
    for (eventfd_t stopped = 0; !stopped;) {
        struct epoll_event ready[256];
        uint64_t start = clock_now();
        epoll_wait(epoll, ready, ARRAY_LEN(ready), PASS_EVERY_MS);
        bool fast = clock_now() - start < SHORTEST_PAUSE_NS;
        if (eventfd_read(capture->stop, &stopped) < 0 && fast)
            nanosleep(&(struct timespec){0, SHORTEST_PAUSE_NS}, NULL);
        make_pass(capture);
    }
    return NULL;
}

int capture_start(struct capture *capture, struct tally_error *err)
{
    int code = pthread_create(&capture->thread, NULL, read_rings, capture);
    capture->running = code == 0;
    return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

void capture_stop(struct capture *capture)
{
    if (!capture->running)
        return;
    eventfd_write(capture->stop, 1);
    pthread_join(capture->thread, NULL);
    capture->running = false;
}

struct batch *capture_take(struct capture *capture)
{
    pthread_mutex_lock(&capture->lock);
    struct batch *batch = capture->full;
    if (batch)
        capture->full = batch->next;
    pthread_mutex_unlock(&capture->lock);
    return batch;
}

static void free_chunks(struct chunk *chunk)
{
    while (chunk) {
        struct chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}

void capture_give_back(struct capture *capture, struct batch *batch)
{
    pthread_mutex_lock(&capture->lock);
    capture->queued -= batch->len;
    while (batch->first && capture->spare_count < MOST_SPARE_CHUNKS) {
        struct chunk *chunk = batch->first;
        batch->first = chunk->next;
        chunk->next = capture->spare;
        capture->spare = chunk;
        capture->spare_count++;
    }
    pthread_mutex_unlock(&capture->lock);
    /* Memory that a burst needed goes back to the system. */
    free_chunks(batch->first);
    free(batch);
}

void capture_free_queue(struct capture *capture)
{
    while (capture->full) {
        struct batch *batch = capture->full;
        capture->full = batch->next;
        free_chunks(batch->first);
        free(batch);
    }
    free_chunks(capture->spare);
}
