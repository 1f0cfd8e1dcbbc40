/*
 * Samples from perf events, and the thread that empties their ring buffers. Records of mappings and
 * tasks have small rings of their own, which wake the thread at once.
 */
#include "trace/sources/perf_source.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/bounds.h"
#include "base/map.h"
#include "lib/counter/set.h"
#include "sys/clock.h"
#include "trace/sources/bpf/copier.h"

enum {
    DRAIN_INTERVAL_MS = 100,
    WALL_DRAIN_INTERVAL_MS = 25, /* a thread's wait must be known while /proc still shows it */
    SMALL_RECORD_BYTES = 2048,   /* any that has no copy of a stack */
    SHORTEST_PAUSE_NS = 500000,  /* a storm of forks must not become a storm of wake-ups */
};

struct cpu_ring {
    struct ring ring; /* the sideband's are the small ones */
    int cpu;
    uint64_t drained;  /* bytes, in this drain */
    uint64_t roomy_at; /* the time of the latest record that left room for a small one */
    bool has_output;
    struct copier_output output;
    int fed; /* if not 0, the event that the setup's feeder writes to */
};

struct perf_source {
    struct sample_source base;
    const struct setup *setup;
    struct counter_set set;
    bool uses_bpf;
    struct stack_copier copier;

    /* These do not change while the thread runs. */
    VEC(struct cpu_ring) rings;
    VEC(const struct open_event *) events;
    VEC(struct record_origin) origins;
    struct map origin_by_id;
    int epoll, stop;
    pthread_t thread;
    bool running;

    /* Only the thread uses these. */
    struct batch_builder builder;
    struct cpu_ring *draining;
};

static bool is_sideband(const struct perf_source *source, const struct open_event *event)
{
    return event->member->series == source->setup->sideband;
}

static struct cpu_ring *ring_for(const struct perf_source *source, const struct open_event *event)
{
    vec_each(ring, &source->rings)
        if (ring->cpu == event->cpu && ring->ring.small == is_sideband(source, event))
            return ring;
    return NULL;
}

static int cannot_set_up(int rc, struct tally_error *err)
{
    return error_set(err, -rc, "cannot set up the rings: %s", strerror(-rc));
}

static int add_ring(struct perf_source *source, const struct open_event *event,
                    struct tally_error *err)
{
    struct cpu_ring added = {{event->fd, is_sideband(source, event)}, event->cpu};
    if (vec_push(&source->rings, added) < 0)
        return error_oom(err);
    if (!source->uses_bpf || added.ring.small)
        return 0;
    /* The output owns the ring, so that no sample gets there before its stack can. */
    struct cpu_ring *ring = vec_last(&source->rings);
    ring->has_output = true;
    TRY(stack_copier_open_output(&source->copier, ring->cpu, &ring->output, err));
    ring->ring.fd = ring->output.fd;
    return 0;
}

static int add_event(struct perf_source *source, const struct open_event *event,
                     struct tally_error *err)
{
    const struct perf_event_attr *attr = &event->member->attr.f;
    uint32_t origin = 0;
    while (origin < source->origins.len && source->origins.items[origin].attr != attr)
        origin++;
    bool is_first = origin == source->origins.len;
    uint64_t id;
    if (ioctl(event->fd, PERF_EVENT_IOC_ID, &id) < 0)
        return cannot_set_up(-errno, err);
    struct record_origin added = {attr, event->member->series, source->setup->wall};
    if ((is_first && vec_push(&source->origins, added) < 0) ||
        map_put(&source->origin_by_id, id, origin) < 0 || vec_push(&source->events, event) < 0)
        return error_oom(err);
    if (source->uses_bpf)
        TRY(stack_copier_attach(&source->copier, event, is_first, err));
    return ring_for(source, event) ? 0 : add_ring(source, event, err);
}

static int add_events(struct perf_source *source, const open_event_vec *events,
                      struct tally_error *err)
{
    vec_each(event, events) {
        const struct series *series = plan_series_of(source->set.plan, event->member);
        if (!series->hidden && series_opens(series))
            TRY(add_event(source, event, err));
    }
    return 0;
}

/* Lowers *pages to what the locked-memory budget allows. */
static int map_rings(struct perf_source *source, size_t *pages, struct tally_error *err)
{
    TRY(add_events(source, &source->set.cpu_events, err));
    vec_each(task, &source->set.tasks)
        TRY(add_events(source, &task->events, err));
    TRY(ring_map_evenly(source->rings.items, source->rings.len, sizeof(struct cpu_ring), pages,
                        err));
    vec_each(event, &source->events) {
        int owner = ring_for(source, *event)->ring.fd;
        if (owner != (*event)->fd && ioctl((*event)->fd, PERF_EVENT_IOC_SET_OUTPUT, owner) < 0)
            return error_set(err, errno, "cannot connect the rings: %s", strerror(errno));
    }
    return 0;
}

static void close_events(struct perf_source *source)
{
    vec_each(ring, &source->rings) {
        ring_unmap(&ring->ring);
        if (ring->has_output)
            copier_output_close(&ring->output);
        if (ring->fed)
            close(ring->fed);
    }
    vec_fini(&source->rings);
    vec_fini(&source->events);
    vec_fini(&source->origins);
    map_fini(&source->origin_by_id);
    counter_set_close(&source->set);
}

/* An event's wake-ups and stack size depend on its ring's size, which is known only once mapped. */
static int open_events(struct perf_source *source, struct setup *setup, pid_t child,
                       struct notes *notes, struct tally_error *err)
{
    size_t wanted = setup->pages;
    for (size_t pages = wanted;; close_events(source), setup_fit_rings(setup, pages)) {
        if (source->uses_bpf)
            TRY(stack_copier_prepare(&source->copier, setup, err));
        TRY(counter_set_open(&source->set, &setup->selection.plan, child, notes, err));
        TRY(setup_describe(setup, notes, err));
        TRY(map_rings(source, &pages, err));
        if (pages == setup->pages)
            break;
    }
    size_t kb = setup->pages * ring_page_size() / 1024;
    if (setup->pages < wanted)
        notes_add(notes,
                  "the locked-memory budget allows rings of only %zu KB; 'ulimit -l' raises it",
                  kb);
    if (setup->stack_lowered)
        notes_add(
            notes,
            "with rings of %zu KB, only %zu bytes of each stack are copied; raise %s'ulimit -l'",
            kb, setup->stack_bytes, setup->is_served ? "" : "-m or ");
    return 0;
}

/* A program cannot write to a task's inherited event, so each CPU gets a twin of the event. */
static int connect_feeder(struct perf_source *source, struct sample_feeder *feeder)
{
    uint32_t origin = source->origins.items->series == source->setup->sideband;
    union perf_attr attr = {*source->origins.items[origin].attr};
    attr.f.inherit = attr.f.disabled = attr.f.enable_on_exec = 0;
    vec_each(ring, &source->rings) {
        if (ring->ring.small)
            continue;
        int fd = perf_open(&attr, (struct perf_site){-1, ring->cpu}, -1);
        TRY(fd);
        ring->fed = fd;
        uint64_t id;
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->ring.fd) < 0)
            return -errno;
        TRY(map_put(&source->origin_by_id, id, origin) ?: feeder->connect(feeder, ring->cpu, fd));
    }
    return 0;
}

/* Moves the sample from the BPF program's own address to where the user's code has stopped. */
static void add_fed_sample(struct perf_source *source, const struct record_origin *origin,
                           const struct perf_event_header *record)
{
    struct sample sample;
    uint64_t registers[ARCH_REGISTERS] = {0};
    if (sample_decode(record, origin->attr, &sample) < 0) {
        source->builder.losses.damaged = true;
        return;
    }
    if (sample.register_abi)
        arch_load(sample.registers, registers);
    sample.ip = sample.chain_len > 1 ? sample.chain[1] : registers[ARCH_PC];
    batch_add_sample(&source->builder, origin, &sample, PERF_RECORD_MISC_USER);
}

static int copy_record(void *context, const struct perf_event_header *record)
{
    struct perf_source *source = context;
    /* A sample's two ends are far apart, and the next one most likely has the same size. */
    __builtin_prefetch((const char *)record + record->size);
    __builtin_prefetch((const char *)record + 2 * (size_t)record->size - sizeof(uint64_t));
    uint64_t id = record_event_id(record, SOURCE_SAMPLE_TYPE);
    uint32_t index = map_get(&source->origin_by_id, id);
    const struct record_origin *origin = index == MAP_NONE ? NULL : &source->origins.items[index];
    struct cpu_ring *ring = source->draining;
    ring->drained += record->size;
    if (source->setup->wall && ring->drained + SMALL_RECORD_BYTES <= ring->ring.size)
        ring->roomy_at = record_time(record, SOURCE_SAMPLE_TYPE);
    if (ring->has_output && (origin || id == ring->output.id))
        stack_copier_take(&source->copier, &ring->output, origin, record, &source->builder);
    else if (origin && ring->fed && record->type == PERF_RECORD_SAMPLE)
        add_fed_sample(source, origin, record);
    else if (origin)
        batch_add(&source->builder, origin, record);
    return 0;
}

/* Returns whether there were any records. */
static bool drain_rings(struct perf_source *source)
{
    struct batch_builder *builder = &source->builder;
    if (!batch_begin(builder, &source->base.queue))
        return true;
    vec_each(ring, &source->rings) {
        source->draining = ring;
        ring->drained = 0;
        if (ring->has_output)
            stack_copier_take_repeats(&source->copier, ring->cpu, builder);
        uint64_t tail = ring->ring.page->data_tail;
        builder->losses.damaged |= ring_drain(&ring->ring, copy_record, source) < 0;
        /* From the old tail, since the kernel saw none of the freed room until the drain's end. */
        uint64_t used = __atomic_load_n(&ring->ring.page->data_head, __ATOMIC_RELAXED) - tail;
        builder->losses.filled |= !ring->ring.small && used + UINT16_MAX > ring->ring.size;
        /* The kernel reports a loss only with the ring's next record, which may never come. */
        if (!ring->ring.small && used + SMALL_RECORD_BYTES > ring->ring.size && ring->roomy_at)
            batch_see_loss(builder, ring->roomy_at);
    }
    bool has_records = builder->batch->len;
    batch_end(builder, clock_now() - source->base.clock_offset);
    return has_records;
}

static void await_rings(const struct perf_source *source, int timeout_ms)
{
    struct epoll_event ready[256];
    epoll_wait(source->epoll, ready, ARRAY_LEN(ready), timeout_ms);
}

static void await_drain(const struct perf_source *source)
{
    uint64_t start = clock_now();
    int interval = source->setup->wall ? WALL_DRAIN_INTERVAL_MS : DRAIN_INTERVAL_MS;
    await_rings(source, queue_hurries(&source->base.queue) ? HURRIED_MS : interval);
    if (clock_now() - start < SHORTEST_PAUSE_NS)
        nanosleep(&(struct timespec){0, SHORTEST_PAUSE_NS}, NULL);
}

/*
 * Here every sample wakes the thread, so in a hurry it need not poll: it drains at a sample, and
 * once more to let the ordering release it.
 */
static void await_slow_drain(const struct perf_source *source, bool had_records)
{
    bool hurries = queue_hurries(&source->base.queue);
    int pause_ms = hurries ? HURRIED_MS : (int)(source->setup->drain_pause_ns / NS_PER_MS);
    if (had_records)
        poll(&(struct pollfd){source->stop, POLLIN}, 1, pause_ms);
    await_rings(source, !had_records ? DRAIN_INTERVAL_MS : 0);
}

static void *run_thread(void *context)
{
    struct perf_source *source = context;
    /* Edge-triggered, since the event of a task that has ended stays readable for ever. */
    vec_each(event, &source->events)
        epoll_ctl(source->epoll, EPOLL_CTL_ADD, (*event)->fd,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    epoll_ctl(source->epoll, EPOLL_CTL_ADD, source->stop, &(struct epoll_event){.events = EPOLLIN});
    bool had_records = false;
    for (eventfd_t stopped = 0; !stopped;) {
        if (source->setup->drain_pause_ns)
            await_slow_drain(source, had_records);
        else
            await_drain(source);
        eventfd_read(source->stop, &stopped);
        had_records = drain_rings(source);
    }
    return NULL;
}

static int start_thread(struct perf_source *source, struct tally_error *err)
{
    if ((source->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (source->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return cannot_set_up(-errno, err);
    /* Every signal is for the main thread: in top, SIGWINCH must interrupt its sleep. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&source->thread, NULL, run_thread, source);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        return error_set(err, code, "cannot start a thread: %s", strerror(code));
    source->running = true;
    /* It runs for microseconds, but must do so on time, even before a busy machine gives it a first
     * turn. An ordinary user is refused, harmlessly. */
    pthread_setschedparam(source->thread, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    return 0;
}

static void start(struct sample_source *base, bool enabled)
{
    struct perf_source *source = (struct perf_source *)base;
    counter_set_start(&source->set, enabled);
    if (!enabled)
        counter_set_switch(&source->set,
                           source->set.plan->series.items[source->setup->sideband].name, true);
}

/* The sideband stays on: code that is mapped during a pause may be sampled after it. */
static bool enable(struct sample_source *base, const char *event, bool on)
{
    struct perf_source *source = (struct perf_source *)base;
    const struct plan *plan = source->set.plan;
    if (event)
        return counter_set_switch(&source->set, event, on);
    for (size_t i = 0; i < plan->series.len; i++)
        if (i != source->setup->sideband && !plan->series.items[i].hidden)
            counter_set_switch(&source->set, plan->series.items[i].name, on);
    return true;
}

static void stop(struct sample_source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    if (!source->running)
        return;
    counter_set_switch(&source->set, NULL, false);
    eventfd_write(source->stop, 1);
    pthread_join(source->thread, NULL);
    source->running = false;
}

/* The kernel counts the samples that it could not write since Linux 6.0. */
static bool count_lost(const struct sample_source *base, uint64_t *lost)
{
    const struct perf_source *source = (const struct perf_source *)base;
    *lost = 0;
    if (source->setup->feeder) /* it counts for itself */
        return false;
    vec_each(ring, &source->rings)
        *lost += ring->output.stackless;
    vec_each(event, &source->events) {
        struct sampled_reading reading;
        if (is_sideband(source, *event))
            continue;
        if (!((*event)->member->attr.f.read_format & PERF_READ_LOST) ||
            read((*event)->fd, &reading, sizeof reading) != sizeof reading)
            return false;
        *lost += reading.lost;
    }
    return true;
}

static int check(const struct sample_source *base, struct tally_error *err)
{
    return counter_set_check(&((const struct perf_source *)base)->set, err);
}

static void close_source(struct sample_source *base)
{
    struct perf_source *source = (struct perf_source *)base;
    stop(base);
    close_events(source);
    stack_copier_fini(&source->copier);
    fd_close(&source->epoll);
    fd_close(&source->stop);
    queue_fini(&base->queue);
    free(source);
}

static void deepen(void *source, uint64_t sp)
{
    stack_copier_deepen(&((struct perf_source *)source)->copier, sp);
}

static int add_python(void *source, const struct python_program *program)
{
    return stack_copier_add_python(&((struct perf_source *)source)->copier, program);
}

static int open_source(struct sample_source **source, struct setup *setup, bool uses_bpf,
                       pid_t child, struct notes *notes, struct tally_error *err)
{
    static const struct sample_source_ops ops = {start,      enable, stop,
                                                 count_lost, check,  close_source};
    struct perf_source *perf = malloc(sizeof *perf);
    if (!perf)
        return error_oom(err);
    *perf = (struct perf_source){{&ops}, setup, .uses_bpf = uses_bpf, .epoll = -1, .stop = -1};
    *source = &perf->base;
    int64_t offset = 0;
    int rc = queue_init(&perf->base.queue) ?: proc_time_namespace_offset(&offset);
    if (rc < 0)
        return cannot_set_up(rc, err);
    perf->base.clock_offset = (uint64_t)offset;
    if (uses_bpf) {
        TRY(stack_copier_init(&perf->copier, setup, err));
        perf->base.queue.deepen = deepen;
        perf->base.queue.add_python = add_python;
        perf->base.queue.source = perf;
    }
    TRY(open_events(perf, setup, child, notes, err));
    if (setup->feeder && perf->origins.len > 1 && (rc = connect_feeder(perf, setup->feeder)) < 0)
        return cannot_set_up(rc, err);
    TRY(start_thread(perf, err));
    const struct target *target = &setup->selection.plan.target;
    return setup->feeder ? setup->feeder->start(setup->feeder, target, child, err) : 0;
}

int perf_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                     struct notes *notes, struct tally_error *err)
{
    return open_source(source, setup, false, child, notes, err);
}

int bpf_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                    struct notes *notes, struct tally_error *err)
{
    /* Even on a machine of many CPUs, a ring must hold two of the deepest stacks. */
    size_t pages = setup->pages;
    if (!setup->pages_chosen)
        setup_fit_rings(setup, max_u64(pages, 2UL * LIMIT_LIVE_STACK / ring_page_size()));
    int rc = open_source(source, setup, true, child, notes, err);
    if (rc < 0)
        stack_copier_withdraw(setup, pages);
    return rc;
}
