/* The source's thread, and the channel that it reads. */
#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sys/clock.h"
#include "trace/sources/alloc/alloc.h"
#include "trace/sources/alloc/launch.h"
#include "trace/sources/alloc/messages.h"
#include "trace/sources/alloc/unseen.h"

#define IDLE_NS (10 * NS_PER_MS)
#define SWEEP_NS (100 * NS_PER_MS)
#define LONGEST_HOLD_NS                                                      \
    (3 * NS_PER_SEC) /* of the program, while the recorder makes no progress \
                      */

struct alloc_source {
    struct sample_source base;
    pthread_t thread;
    bool running;
    atomic_bool must_end;
    int failure; /* an errno */
    uint64_t lost, programs;
    struct unseen_programs unseen;
    struct alloc_reader reader;
};

static void wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void beat(struct channel *channel)
{
    __atomic_fetch_add(&channel->heartbeat, 1, __ATOMIC_SEQ_CST);
}

static bool has_batches(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool has_any = queue->first;
    pthread_mutex_unlock(&queue->lock);
    return has_any;
}

/* When the recorder takes the empty batch, it has been through the one before. */
static int settle(struct alloc_reader *reader)
{
    struct alloc_source *source = (struct alloc_source *)reader->output.source;
    TRY(output_flush(&reader->output, true));
    TRY(output_flush(&reader->output, true));
    eventfd_write(source->base.queue.ready, 1);
    uint64_t start = clock_now();
    while (!source->must_end && has_batches(&source->base.queue)) {
        uint64_t waited = clock_now() - start;
        if (waited < LONGEST_HOLD_NS)
            beat(reader->channel);
        struct timespec pause = ns_timespec(min_u64(waited / 8 + 20000, IDLE_NS));
        nanosleep(&pause, NULL);
    }
    return 0;
}

static int read_channel(struct alloc_source *source)
{
    struct alloc_reader *reader = &source->reader;
    struct channel *channel = reader->channel;
    for (uint64_t sweep_due = 0; !source->must_end;) {
        __atomic_store_n(&channel->bell, 0, __ATOMIC_SEQ_CST);
        TRY(alloc_reader_drain(reader));
        if (clock_now() >= sweep_due) {
            TRY(alloc_reader_sweep(reader));
            sweep_due = clock_now() + SWEEP_NS;
        }
        TRY(unseen_look(&source->unseen, reader->segment));
        vec_each(pid, &source->unseen.detached)
            TRY(alloc_reader_see_exec(reader, *pid));
        beat(channel);
        wake(&channel->heartbeat);
        TRY(output_flush(&reader->output, false));
        struct timespec idle = ns_timespec(IDLE_NS);
        if (!source->must_end)
            syscall(SYS_futex, &channel->bell, FUTEX_WAIT, 0, &idle, NULL, 0);
    }
    TRY(alloc_reader_drain(reader));
    return 0;
}

static void *run_thread(void *context)
{
    struct alloc_source *source = context;
    struct channel *channel = source->reader.channel;
    int rc = read_channel(source);
    __atomic_store_n(&channel->is_closed, 1, __ATOMIC_SEQ_CST);
    wake(&channel->heartbeat);
    source->lost = min_u64(channel->lost, UINT32_MAX);
    source->reader.unplaced += min_u64(channel->foreign, UINT32_MAX);
    source->programs = channel->programs;
    int flushed = output_flush(&source->reader.output, true);
    source->failure = -(rc ?: flushed);
    return NULL;
}

static void start(struct sample_source *base, bool enabled)
{
    __atomic_store_n(&((struct alloc_source *)base)->reader.is_enabled, enabled, __ATOMIC_RELAXED);
}

/* The two events come from the same samples, so neither has a switch of its own. */
static bool enable(struct sample_source *base, const char *event, bool on)
{
    if (!event)
        start(base, on);
    return !event;
}

static void stop(struct sample_source *base)
{
    struct alloc_source *source = (struct alloc_source *)base;
    if (!source->running)
        return;
    source->must_end = true;
    __atomic_store_n(&source->reader.channel->bell, 1, __ATOMIC_SEQ_CST);
    wake(&source->reader.channel->bell);
    pthread_join(source->thread, NULL);
    source->running = false;
}

static bool count_lost(const struct sample_source *base, uint64_t *lost)
{
    const struct alloc_source *source = (const struct alloc_source *)base;
    *lost = source->lost + source->reader.damaged + source->reader.unplaced;
    return true;
}

static int check(const struct sample_source *base, struct tally_error *err)
{
    int code = ((const struct alloc_source *)base)->failure;
    return code ? error_set(err, code, "the recording ended early: %s", strerror(code)) : 0;
}

static void close_source(struct sample_source *base)
{
    struct alloc_source *source = (struct alloc_source *)base;
    stop(base);
    if (source->reader.channel)
        shmdt(source->reader.channel);
    unseen_fini(&source->unseen);
    alloc_reader_fini(&source->reader);
    queue_fini(&base->queue);
    free(source);
}

void alloc_source_add_notes(struct sample_source *base, struct notes *notes)
{
    const struct alloc_source *source = (const struct alloc_source *)base;
    const struct alloc_reader *reader = &source->reader;
    if (!source->programs)
        notes_add(notes, "no allocation was seen, since the command did not load tally's library");
    unseen_add_notes(&source->unseen, notes);
    if (reader->own_malloc[0])
        notes_add(notes,
                  "%s defines malloc() itself, so its blocks are seen only if it passes them on to "
                  "a library's allocator, and otherwise only what it takes with mmap(); link the "
                  "allocator as a shared library",
                  reader->own_malloc);
    if (source->lost)
        notes_add(notes,
                  "%" PRIu64 " allocations and frees were lost while tally was held up, so "
                  "live-bytes may be too high or too low",
                  source->lost);
    if (reader->unplaced)
        notes_add(notes,
                  "%" PRIu64 " sample%s lost, since /proc did not show the process: it had just "
                  "been killed, is in another pid namespace, or may not be read by this user",
                  reader->unplaced, reader->unplaced == 1 ? " was" : "s were");
    if (reader->damaged)
        notes_add(notes, "%" PRIu64 " samples were lost, since the program overwrote them",
                  reader->damaged);
}

/* The plan has a clock that is never opened. Its description is the pattern for the two events. */
static int describe_events(struct setup *setup, struct notes *notes, struct tally_error *err)
{
    TRY(setup_describe(setup, notes, err));
    struct file_event *first = setup->events.items;
    struct perf_event_attr *attr = &first->attr.f;
    first->name = ALLOC_BYTES_NAME;
    attr->config = PERF_COUNT_SW_PAGE_FAULTS;
    attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
    attr->freq = attr->exclude_kernel = 0;
    attr->sample_period = 1;
    struct file_event live = {first->attr, LIVE_BYTES_NAME};
    attr = &live.attr.f;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 0;
    return vec_push(&setup->events, live) < 0 ? error_oom(err) : 0;
}

/* Linux lets a process attach a segment that is marked for removal, so none is ever left behind. */
static int open_channel(struct alloc_reader *reader, const struct setup *setup,
                        struct tally_error *err)
{
    reader->segment = shmget(IPC_PRIVATE, sizeof *reader->channel, 0600 | SHM_NORESERVE);
    struct channel *channel = reader->segment < 0 ? NULL : shmat(reader->segment, NULL, 0);
    int code = errno;
    if (reader->segment >= 0)
        shmctl(reader->segment, IPC_RMID, NULL);
    if (!channel || (intptr_t)channel == -1)
        return error_set_hint(err, code, "see kernel.shmmax and kernel.shmmni",
                              "--alloc cannot get %zu MiB of System V shared memory: %s",
                              sizeof *channel >> 20, strerror(code));
    reader->channel = channel;
    if (getrandom(&channel->token, sizeof channel->token, GRND_NONBLOCK) < 0)
        channel->token = clock_now();
    struct stat own;
    channel->pid_namespace = stat("/proc/self/ns/pid", &own) == 0 ? own.st_ino : 0;
    channel->interval = setup->period;
    channel->stack_bytes = setup->stacks == STACKS_NONE ? 0 : (uint32_t)setup->stack_bytes;
    channel->heartbeat = 1;
    return launch_set_environment(reader->segment, channel->token, err);
}

static const struct member *find_clock(const struct setup *setup)
{
    vec_each(group, &setup->selection.plan.groups)
        vec_each(member, &group->members)
            if (setup->event_of_series[member->series] == EVENT_ALLOC_BYTES)
                return member;
    return NULL;
}

static int start_thread(struct alloc_source *source, struct tally_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&source->thread, NULL, run_thread, source);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    source->running = code == 0;
    return code ? error_set(err, code, "cannot start a thread: %s", strerror(code)) : 0;
}

int alloc_source_open(struct sample_source **source, struct setup *setup, struct notes *notes,
                      struct tally_error *err)
{
    static const struct sample_source_ops ops = {start,      enable, stop,
                                                 count_lost, check,  close_source};
    const struct target *target = &setup->selection.plan.target;
    *source = NULL;
    if (target->kind != TARGET_COMMAND || !target->inherit)
        return error_set_hint(err, EINVAL, "give only the command",
                              "--alloc follows a command with all its descendants, and no other "
                              "target");
    TRY(launch_check_command(setup->selection.argv[0], err));
    setup->sampler_used = SAMPLER_PRELOAD;
    if (!setup->stack_chosen)
        setup->stack_bytes = CHANNEL_STACK_BYTES;
    TRY(describe_events(setup, notes, err));
    struct alloc_source *own = calloc(1, sizeof *own);
    if (!own)
        return error_oom(err);
    own->base.ops = &ops;
    *source = &own->base;
    int64_t offset = 0;
    int rc = queue_init(&own->base.queue) ?: proc_time_namespace_offset(&offset);
    if (rc < 0)
        return error_set(err, -rc, "cannot set up the sampler: %s", strerror(-rc));
    own->base.clock_offset = (uint64_t)offset;
    own->reader.settle = settle;
    output_init(&own->reader.output, &own->base, setup, find_clock(setup));
    own->reader.output.attr.sample_type |= PERF_SAMPLE_RAW;
    TRY(open_channel(&own->reader, setup, err));
    return start_thread(own, err);
}
