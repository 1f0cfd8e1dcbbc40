/* Starting, reading and stopping an event set. An overflow handler may do all three. */
#include "lib/papi/event_set.h"

static __attribute__((noinline)) int read_formulas(struct papi_event_set *set, long long *values)
{
    if (set->running)
        overflow_collect(set);
    if (set->lost)
        return fail(PAPI_ECLOST);
    long long counts[set->counters ? set->counters->count : 1];
    int rc = set->counters ? papi_counters_read(set->counters, counts) : PAPI_OK;
    TRY(rc);
    vec_each(event, &set->events) {
        long long value = event->offset;
        for (size_t i = 0; set->counters && i < event->definition.count; i++)
            value += event->definition.terms[i].weight * counts[event->counters[i]];
        *values++ = value;
    }
    return rc;
}

int event_set_read(struct papi_event_set *set, long long *values)
{
    int rc =
        LIKELY(set->plain) ? papi_counters_read(set->counters, values) : read_formulas(set, values);
    if (UNLIKELY(rc == COUNTS_ESTIMATED))
        set->estimated = true;
    return rc;
}

int PAPI_read(int handle, long long *values)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    if (UNLIKELY(!values))
        return fail(PAPI_EINVAL);
    TRY(event_set_read(set, values));
    return PAPI_OK;
}

int PAPI_read_ts(int handle, long long *values, long long *cycles)
{
    if (!cycles)
        return fail(PAPI_EINVAL);
    TRY(PAPI_read(handle, values));
    *cycles = PAPI_get_real_cyc();
    return PAPI_OK;
}

static void reset(struct papi_event_set *set)
{
    vec_each(event, &set->events)
        event->offset = event->watch.reached = 0;
    set->estimated = false;
    event_set_update_plain(set);
    if (set->counters)
        papi_counters_reset(set->counters);
}

int PAPI_reset(int handle)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    TRY(event_set_check_component(set));
    reset(set);
    return PAPI_OK;
}

int PAPI_accum(int handle, long long *values)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    if (!values)
        return fail(PAPI_EINVAL);
    long long now[set->events.len + 1];
    int rc = event_set_read(set, now);
    TRY(rc);
    /* Subtracting what was read loses nothing, but an estimate must be scaled by its own span. */
    set->plain = false;
    for (size_t i = 0; i < set->events.len; i++) {
        values[i] += now[i];
        set->events.items[i].offset -= now[i];
    }
    if (rc == COUNTS_ESTIMATED) {
        reset(set);
        set->estimated = true;
    }
    return PAPI_OK;
}

int PAPI_write(int handle, long long *values)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    if (!values)
        return fail(PAPI_EINVAL);
    reset(set);
    for (size_t i = 0; i < set->events.len; i++)
        set->events.items[i].offset = values[i];
    event_set_update_plain(set);
    return PAPI_OK;
}

/* A set counts the thread that starts it, whichever thread added its events. */
static bool needs_opening(const struct papi_event_set *set)
{
    const struct papi_counters *counters = set->counters;
    return !counters ||
           (counters->plan.target.kind == TARGET_SELF && counters->opener != library_thread());
}

int PAPI_start(int handle)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    TRY(event_set_check_component(set));
    if (!set->events.len)
        return fail_because(PAPI_EINVAL, "the set has no events");
    if (needs_opening(set))
        TRY(event_set_open(set));
    set->lost = false;
    set->started = true;
    reset(set);
    int rc = overflow_start(set);
    set->running = rc == PAPI_OK;
    rc = rc ?: overflow_resume(set);
    if (rc < 0)
        set->running = false;
    return rc;
}

int PAPI_stop(int handle, long long *values)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    if (!set->running)
        return fail(set->lost ? PAPI_ECLOST : PAPI_ENOTRUN);
    set->running = false; /* first, so that a late overflow does not turn the counters on again */
    int rc = papi_counters_switch(set->counters, false);
    overflow_stop(set);
    TRY(rc);
    if (values)
        TRY(event_set_read(set, values));
    return PAPI_OK;
}
