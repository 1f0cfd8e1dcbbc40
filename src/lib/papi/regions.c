#include "lib/papi/regions.h"

#include "io/sink.h"
#include "lib/papi/event_set.h"

static struct papi_regions regions;
static pthread_key_t thread_end;
static __thread struct papi_region_thread *self;

void regions_disown(void)
{
    /* They are not freed, since another thread may have been changing its own at the fork. */
    vec_each(thread, &regions.threads) {
        (*thread)->next_inherited = regions.inherited;
        regions.inherited = *thread;
    }
    regions.threads.len = 0;
    self = NULL;
}

static void report(void)
{
    LOCKED;
    regions_report(&regions);
}

static void end_thread(void *unused)
{
    if (self)
        own_set_destroy(&self->set);
}

static int set_up(void)
{
    if (regions.ready)
        return PAPI_OK;
    TRY(regions_set_up(&regions));
    if (pthread_key_create(&thread_end, end_thread) || atexit(report))
        return fail(PAPI_ENOMEM);
    regions.ready = true;
    return PAPI_OK;
}

static int add_thread(void)
{
    struct papi_region_thread *thread = malloc(sizeof *thread);
    if (!thread || pthread_setspecific(thread_end, &regions) ||
        vec_push(&regions.threads, thread) < 0) {
        free(thread);
        return fail(PAPI_ENOMEM);
    }
    *thread = (struct papi_region_thread){PTHREAD_MUTEX_INITIALIZER, .innermost = -1};
    self = thread;
    return PAPI_OK;
}

/* Leaves `self` NULL if regions are turned off. */
static int start_thread(void)
{
    LOCKED;
    TRY(library_use(PAPI_HIGH_LEVEL_INITED));
    TRY(set_up());
    if (regions.off)
        return PAPI_OK;
    if (!self)
        TRY(add_thread());
    /* What was open when the counters stopped can never end. */
    self->innermost = -1;
    self->depth = 0;
    TRY(own_set_create(&self->set));
    if (regions.multiplexed)
        TRY(PAPI_set_multiplex(self->set.handle));
    vec_each(event, &regions.events)
        TRY(PAPI_add_event(self->set.handle, event->code));
    PAPI_get_real_cyc(); /* its first call may read files */
    return PAPI_start(self->set.handle);
}

/* Programs seldom check these calls, and would otherwise just find no report. */
static int tell_first_failure(int rc)
{
    static bool told;
    if (rc < 0 && !__atomic_exchange_n(&told, true, __ATOMIC_RELAXED))
        say("tally: cannot count regions: %s", failure_reason());
    return rc;
}

static bool is_counting(void)
{
    return self && own_set_is_running(&self->set);
}

static size_t reading_size(void)
{
    return READING_EVENTS + regions.events.len;
}

static int take_reading(long long *reading)
{
    struct papi_event_set *set;
    TRY(event_set_find(self->set.handle, &set));
    int rc = event_set_read(set, reading + READING_EVENTS);
    TRY(rc);
    if (rc == COUNTS_ESTIMATED)
        __atomic_store_n(&self->estimated, true, __ATOMIC_RELAXED);
    reading[READING_CYCLES] = PAPI_get_real_cyc();
    reading[READING_REAL_NS] = PAPI_get_real_nsec();
    return PAPI_OK;
}

static void unlock_thread(struct papi_region_thread **thread)
{
    pthread_mutex_unlock(&(*thread)->lock);
}

static struct papi_region_thread *lock_self(void)
{
    pthread_mutex_lock(&self->lock);
    return self;
}

static const char *intern(struct papi_region_thread *thread, const char *name)
{
    uint64_t hash = hash_text(name);
    uint32_t index = interner_find(&thread->by_name, hash, i, streq(thread->names.items[i], name));
    if (index != INTERNER_NONE)
        return thread->names.items[index];
    const char *copy = arena_copy(&thread->arena, name, strlen(name) + 1);
    bool kept = copy && vec_push(&thread->names, copy) == 0 &&
                interner_add(&thread->by_name, hash, (uint32_t)thread->names.len - 1) == 0;
    return kept ? copy : NULL;
}

/* Makes room for a reading, and touches it, so that no region counts the page fault. */
static int add_reading(struct papi_region_thread *thread, size_t *index)
{
    *index = thread->values.len;
    return vec_reach(&thread->values, *index + reading_size() - 1) ? PAPI_OK : fail(PAPI_ENOMEM);
}

int PAPI_hl_region_begin(const char *name)
{
    if (!name)
        return fail(PAPI_EINVAL);
    if (!is_counting())
        TRY(tell_first_failure(start_thread()));
    if (!self)
        return PAPI_OK;
    GUARD(unlock_thread) struct papi_region_thread *thread = lock_self();
    if (thread->depth == LIMIT_PAPI_REGION_DEPTH)
        return fail_because(PAPI_ECOUNT, "regions may nest %d deep", LIMIT_PAPI_REGION_DEPTH);
    struct papi_region region = {intern(thread, name), thread->innermost};
    TRY(add_reading(thread, &region.values));
    if (!region.name || vec_push(&thread->regions, region) < 0)
        return fail(PAPI_ENOMEM);
    int rc = take_reading(&thread->values.items[region.values]);
    if (rc < 0) {
        thread->regions.len--;
        return rc;
    }
    thread->innermost = (int64_t)thread->regions.len - 1;
    thread->depth++;
    return PAPI_OK;
}

/* Stores the change since the region began. `result` may be the region's own reading. */
static void subtract(const long long *now, const long long *begin, long long *result)
{
    for (size_t i = 0; i < reading_size(); i++) {
        bool instant = i >= READING_EVENTS && regions.events.items[i - READING_EVENTS].instant;
        result[i] = instant ? now[i] : now[i] - begin[i];
    }
}

static int add_read(struct papi_region_thread *thread, struct papi_region *region,
                    const long long *now)
{
    struct papi_region_read read = {0};
    TRY(add_reading(thread, &read.values));
    if (vec_push(&thread->reads, read) < 0)
        return fail(PAPI_ENOMEM);
    subtract(now, &thread->values.items[region->values], &thread->values.items[read.values]);
    *(region->last_read ? &thread->reads.items[region->last_read - 1].next : &region->first_read) =
        thread->reads.len;
    region->last_read = thread->reads.len;
    return PAPI_OK;
}

static int read_region(const char *name, bool ends)
{
    if (!name)
        return fail(PAPI_EINVAL);
    if (!is_counting())
        return regions.off ? PAPI_OK : fail_because(PAPI_ENOTRUN, "no region has begun");
    long long now[reading_size()];
    TRY(take_reading(now));
    GUARD(unlock_thread) struct papi_region_thread *thread = lock_self();
    int64_t index = thread->innermost;
    while (!ends && index >= 0 && !streq(thread->regions.items[index].name, name))
        index = thread->regions.items[index].parent;
    if (index < 0 || !streq(thread->regions.items[index].name, name))
        return fail_because(PAPI_EINVAL, "'%.200s' is not %s open region", name,
                            ends ? "the innermost" : "an");
    struct papi_region *region = &thread->regions.items[index];
    if (!ends)
        return add_read(thread, region, now);
    long long *begin = &thread->values.items[region->values];
    subtract(now, begin, begin);
    region->ended = true;
    thread->innermost = region->parent;
    thread->depth--;
    return PAPI_OK;
}

int PAPI_hl_read(const char *name)
{
    return read_region(name, false);
}

int PAPI_hl_region_end(const char *name)
{
    return read_region(name, true);
}

int PAPI_hl_stop(void)
{
    if (!is_counting())
        return fail(PAPI_ENOEVNT);
    own_set_destroy(&self->set);
    return PAPI_OK;
}
