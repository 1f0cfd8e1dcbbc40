/* Threads joining and leaving the regions' registry, and what fork() does to it. */
#include <inttypes.h>
#include <sys/prctl.h>

#include "base/bounds.h"
#include "lib/region/state.h"

#define DEFAULT_EVENTS "duration_time,task-clock,page-faults,context-switches,cycles,instructions"

struct registry region_registry = {.lock = PTHREAD_MUTEX_INITIALIZER};
__thread struct region_thread_state *region_thread;
/* Why this thread cannot count, so that it does not try again at every call. */
static __thread int thread_failure __attribute__((tls_model("initial-exec")));

static void stop_counting(struct region_thread_state *thread)
{
    tally_counters_close(thread->counters);
    thread->counters = NULL;
    free(thread->frames);
    thread->frames = NULL;
    interner_fini(&thread->by_name);
}

static void free_thread(struct region_thread_state *thread)
{
    stop_counting(thread);
    vec_fini(&thread->entries);
    arena_fini(&thread->arena);
    free(thread);
}

static void unlink_thread(struct registry *registry, const struct region_thread_state *thread)
{
    struct region_thread_state *before = NULL;
    struct region_thread_state **link = &registry->threads;
    for (; *link != thread; link = &(*link)->next)
        before = *link;
    *link = thread->next;
    if (registry->last == thread)
        registry->last = before;
}

static void leave(void *state)
{
    struct registry *registry = &region_registry;
    struct region_thread_state *thread = state;
    region_thread = NULL;
    pthread_mutex_lock(&registry->lock);
    prctl(PR_GET_NAME, thread->comm);
    stop_counting(thread);
    if (registry->ended < LIMIT_ENDED_THREADS ||
        report_add_thread(registry, thread, false, &registry->folded) < 0) {
        registry->ended++;
    } else {
        registry->unclosed += thread->depth;
        registry->mismatches += thread->mismatches;
        unlink_thread(registry, thread);
        free_thread(thread);
    }
    pthread_mutex_unlock(&registry->lock);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&region_registry.lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&region_registry.lock);
}

/* The child starts empty, since the counters and totals belong to the parent's threads. */
static void reset_in_child(void)
{
    struct registry *registry = &region_registry;
    while (registry->threads) {
        struct region_thread_state *thread = registry->threads;
        registry->threads = thread->next;
        /* Another thread's tables may be in the middle of growing; its counters never change. */
        if (thread == region_thread || !thread->counters) {
            free_thread(thread);
        } else {
            tally_counters_close(thread->counters);
            thread->next = registry->abandoned;
            registry->abandoned = thread;
        }
    }
    region_summary_fini(&registry->folded);
    registry->folded = (struct region_summary){0};
    registry->last = NULL;
    registry->ended = registry->failed_threads = registry->unclosed = registry->mismatches = 0;
    registry->starved_threads = 0;
    registry->forked = true;
    region_thread = NULL;
    thread_failure = 0;
    pthread_setspecific(registry->key, NULL);
    pthread_mutex_unlock(&registry->lock);
}

static const char *copy_variable(struct registry *registry, const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? arena_strdup(&registry->notes.arena, value) : NULL;
}

void registry_configure(struct registry *registry)
{
    if (registry->configured)
        return;
    registry->events_text = copy_variable(registry, "TALLY_EVENTS");
    registry->output = copy_variable(registry, "TALLY_OUTPUT");
    const char *of_stat = secure_getenv("TALLY_STAT_OUTPUT");
    registry->reports_to_stat = of_stat && registry->output && streq(of_stat, registry->output);
    /* The program may change its directory before it exits. */
    struct path here;
    if (registry->output && registry->output[0] != '/' && getcwd(here.text, sizeof here.text) &&
        !strchr(here.text, '%'))
        registry->output =
            arena_printf(&registry->notes.arena, "%s/%s", here.text, registry->output);
    registry->configured = true;
}

static int hook(struct registry *registry, struct tally_error *err)
{
    if (registry->hooked)
        return 0;
    int code = pthread_key_create(&registry->key, leave);
    if (!code)
        code = pthread_atfork(lock_for_fork, unlock_after_fork, reset_in_child);
    if (code || atexit(report_at_exit))
        return error_set(err, code ? code : ENOMEM,
                         "cannot register the handlers for exit and fork");
    registry->hooked = true;
    return 0;
}

static int learn_events(struct registry *registry, const struct tally_counters *counters,
                        struct tally_error *err)
{
    struct arena *arena = &registry->notes.arena;
    for (size_t i = 0; i < counters->size; i++) {
        const struct series *series = &counters->handle.plan.series.items[i];
        const struct absence *absent = &series->absent;
        struct known_event event = {
            .described = {arena_strdup(arena, series->name),
                          arena_strdup(arena, series_unit(series)), absent->state,
                          absent->reason ? arena_strdup(arena, absence_text(absent, arena)) : NULL},
            .scale = series->part ? series->part->scale : 1,
            .skewed = series->skewed,
            .shown = registry->events_text || !absent->reason,
        };
        if (vec_push(&registry->events, event) < 0) {
            registry->events.len = 0;
            return error_oom(err);
        }
    }
    vec_each(line, &counters->handle.notes.lines)
        notes_add(&registry->notes, "%s", *line);
    return arena->failed ? error_oom(err) : 0;
}

/* A sum over threads is true only if every thread counts the same events. */
static int check_events(const struct registry *registry, const struct tally_counters *counters,
                        struct tally_error *err)
{
    if (counters->size != registry->events.len)
        return error_set(err, EAGAIN, "TALLY_EVENTS no longer stands for the same events");
    for (size_t i = 0; i < counters->size; i++) {
        const struct series *series = &counters->handle.plan.series.items[i];
        const struct region_event *first = &registry->events.items[i].described;
        if (series->absent.reason && !first->reason)
            return handle_refusal(series, &series->absent, err);
        if (!streq(series->name, first->name))
            return error_set(err, EAGAIN, "%s would be counted as %s", first->name, series->name);
    }
    return 0;
}

static int open_thread(struct registry *registry, struct region_thread_state *thread,
                       struct tally_error *err)
{
    TRY(hook(registry, err));
    registry_configure(registry);
    if (registry->notes.arena.failed)
        return error_oom(err);
    const char *text = registry->events_text ? registry->events_text : DEFAULT_EVENTS;
    TRY(tally_counters_open(text, NULL, &thread->counters, err));
    thread->events = thread->counters->size;
    const struct counter_set *set = &thread->counters->handle.set;
    registry->thread_descriptors = set->tasks.items->events.len + set->cpu_events.len +
                                   set->anchors.len + (set->probes.len > 0);
    if (thread->events > LIMIT_REGION_EVENTS)
        return error_set(err, E2BIG, "there are %zu events, and regions take at most %d",
                         thread->events, LIMIT_REGION_EVENTS);
    vec_each(series, &thread->counters->handle.plan.series)
        if (series->part && series->part->snapshot)
            return error_set(err, EINVAL, "%s is a level, which cannot be added up", series->name);
    if (!registry->events.len)
        TRY(learn_events(registry, thread->counters, err));
    TRY(check_events(registry, thread->counters, err));
    thread->frame_size =
        sizeof(struct region_frame) + thread->events * sizeof(struct frame_readings);
    thread->tid = proc_own_tid();
    prctl(PR_GET_NAME, thread->comm);
    int code = pthread_setspecific(registry->key, thread);
    return code ? error_set(err, code, "cannot register the thread") : 0;
}

/* The limit was used up, and every thread that has failed may need its descriptors at once. */
static void explain_descriptors(struct registry *registry)
{
    enum {
        SPARE = 32
    };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t each = registry->thread_descriptors ?: LIMIT_REGION_EVENTS;
    uint64_t needed = limit.rlim_cur + ++registry->starved_threads * each + SPARE;
    error_write(
        &registry->error, EMFILE,
        "each thread needs %s%zu descriptor%s for its events, and the limit of %llu is used up",
        registry->thread_descriptors ? "" : "up to ", each, plural(each),
        (unsigned long long)limit.rlim_cur);
    error_hint(&registry->error, "raise it with 'ulimit -n %" PRIu64 "'%s, or count fewer events",
               needed, needed > limit.rlim_max ? " as root" : "");
}

int registry_join(void)
{
    struct registry *registry = &region_registry;
    if (thread_failure)
        return thread_failure;
    int saved_errno = errno;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct region_thread_state *thread = calloc(1, sizeof *thread);
    pthread_mutex_lock(&registry->lock);
    bool first = !registry->threads;
    int rc = thread ? open_thread(registry, thread, &registry->error) : error_oom(&registry->error);
    if (rc == 0) {
        *(registry->last ? &registry->last->next : &registry->threads) = thread;
        registry->last = region_thread = thread;
    } else {
        registry->failed_threads++;
        thread_failure = rc;
    }
    if (rc == -EMFILE)
        explain_descriptors(registry);
    pthread_mutex_unlock(&registry->lock);
    if (rc < 0 && thread)
        free_thread(thread);
    if (rc == 0 && first)
        region_calibrate(&registry->calibration);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return rc;
}
