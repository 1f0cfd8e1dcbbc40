#include "lib/papi/event_set.h"

#include "io/sink.h"
#include "lib/papi/component.h"
#include "lib/papi/events.h"
#include "lib/papi/options.h"

/* It never moves, so that a handle can be looked up without the lock. */
static struct papi_event_set *sets[LIMIT_PAPI_SETS];
static int handles; /* that have ever been given out */

int event_set_find(int handle, struct papi_event_set **set)
{
    *set = (unsigned)handle < LIMIT_PAPI_SETS ? sets[handle] : NULL;
    return LIKELY(*set) ? PAPI_OK : fail(PAPI_ENOEVST);
}

int event_set_find_stopped(int handle, struct papi_event_set **set)
{
    TRY(event_set_find(handle, set));
    return (*set)->running ? fail(PAPI_EISRUN) : PAPI_OK;
}

int event_set_check_component(const struct papi_event_set *set)
{
    if (set->component < 0)
        return fail_because(PAPI_ENOCMP, "add an event, or call PAPI_assign_eventset_component");
    return PAPI_OK;
}

int event_set_position(const struct papi_event_set *set, int code)
{
    vec_each(event, &set->events)
        if (event->code == code)
            return (int)(event - set->events.items);
    return PAPI_ENOEVNT;
}

void event_set_update_plain(struct papi_event_set *set)
{
    bool plain = set->counters && !set->lost && !set->overflow.interrupts.len &&
                 set->counters->count == set->events.len;
    vec_each(event, &set->events)
        plain &= !definition_is_derived(&event->definition) && !event->offset &&
                 event->counters[0] == event - set->events.items;
    set->plain = plain;
}

typedef VEC(struct papi_request) papi_request_vec;

static void requests_fini(papi_request_vec *requests)
{
    vec_fini(requests);
}

/* The index of a counter for the request. One that interrupts serves a single event. */
static size_t find_counter(const papi_request_vec *requests, struct papi_request request)
{
    vec_each(other, requests)
        if (other->native == request.native && !other->period && !request.period)
            return (size_t)(other - requests->items);
    return requests->len;
}

static int assign_counters(struct papi_event_set *set, papi_request_vec *requests)
{
    vec_each(event, &set->events) {
        for (size_t i = 0; i < event->definition.count; i++) {
            struct papi_request request = {event->definition.terms[i].native,
                                           watch_period(&event->watch)};
            size_t index = find_counter(requests, request);
            if (index == requests->len && vec_push(requests, request) < 0)
                return fail(PAPI_ENOMEM);
            event->counters[i] = (uint16_t)index;
        }
    }
    return PAPI_OK;
}

int event_set_open(struct papi_event_set *set)
{
    if (!set->events.len)
        return PAPI_OK;
    LOCKED;
    struct papi_scope scope = set->scope;
    scope.every_task = set->granularity == PAPI_GRN_SYS;
    GUARD(requests_fini) papi_request_vec requests = {0};
    TRY(assign_counters(set, &requests));
    /*
     * The old counters close afterwards, because the kernel patches its own code when the last
     * software event of a kind closes.
     */
    GUARD(papi_counters_close) struct papi_counters *fresh = NULL;
    TRY(papi_counters_open(requests.items, requests.len, &scope, &fresh));
    event_set_close(set);
    set->counters = fresh;
    fresh = NULL;
    int rc = overflow_connect(set);
    if (rc < 0)
        event_set_close(set);
    event_set_update_plain(set);
    return rc;
}

static void discard_counters(struct papi_event_set *set)
{
    set->plain = set->started = false;
    overflow_disconnect(set);
    papi_counters_close(&set->counters);
}

/* Moves the counts into the offsets, which outlive the counters. */
static void keep_values(struct papi_event_set *set)
{
    if (!set->started || !set->events.len)
        return;
    long long values[set->events.len];
    set->lost = event_set_read(set, values) < 0;
    for (size_t i = 0; !set->lost && i < set->events.len; i++)
        set->events.items[i].offset = values[i];
}

void event_set_close(struct papi_event_set *set)
{
    keep_values(set);
    discard_counters(set);
}

static void clear(struct papi_event_set *set)
{
    set->running = false;
    discard_counters(set);
    vec_each(event, &set->events)
        watch_fini(&event->watch);
    vec_fini(&set->events);
    *set = (struct papi_event_set){.handle = set->handle, .component = -1, .scope.cpu = -1};
}

void event_sets_destroy(void)
{
    for (int handle = 0; handle < handles; handle++) {
        struct papi_event_set *set = sets[handle];
        sets[handle] = NULL;
        if (set)
            clear(set);
        free(set);
    }
}

void event_sets_disown(void)
{
    for (int handle = 0; handle < handles; handle++) {
        struct papi_event_set *set = sets[handle];
        if (!set)
            continue;
        set->lost |= set->started;
        set->running = false;
        set->overflow.has_timer = false; /* timers are not inherited */
        discard_counters(set);
    }
}

int PAPI_create_eventset(int *handle)
{
    TRY(library_check());
    if (!handle || *handle != PAPI_NULL)
        return fail_because(PAPI_EINVAL, "the handle must be PAPI_NULL beforehand");
    LOCKED;
    TRY(PAPI_register_thread());
    int unused = 0;
    while (unused < handles && sets[unused])
        unused++;
    if (unused == LIMIT_PAPI_SETS)
        return fail_because(PAPI_ECOUNT, "a process may have %d event sets", LIMIT_PAPI_SETS);
    struct papi_event_set *set = malloc(sizeof *set);
    if (!set)
        return fail(PAPI_ENOMEM);
    *set = (struct papi_event_set){.handle = unused, .component = -1, .scope.cpu = -1};
    sets[unused] = set;
    handles += unused == handles;
    *handle = unused;
    return PAPI_OK;
}

int PAPI_cleanup_eventset(int handle)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    LOCKED;
    clear(set);
    return PAPI_OK;
}

int PAPI_destroy_eventset(int *handle)
{
    if (!handle)
        return fail(PAPI_EINVAL);
    struct papi_event_set *set;
    TRY(event_set_find_stopped(*handle, &set));
    if (set->events.len)
        return fail_because(PAPI_EINVAL, "the set has events; call PAPI_cleanup_eventset first");
    LOCKED;
    sets[*handle] = NULL;
    clear(set);
    free(set);
    *handle = PAPI_NULL;
    return PAPI_OK;
}

int PAPI_assign_eventset_component(int handle, int component)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    TRY(component_check(component));
    if (component != COMPONENT_EVENTS)
        return fail(PAPI_ECMP);
    TRY(component_check_events());
    if (set->component >= 0)
        return fail_because(PAPI_EINVAL, "the set has a component already");
    LOCKED;
    set->component = component;
    set->scope.domain = options_defaults()->domain;
    set->granularity = options_defaults()->granularity;
    return PAPI_OK;
}

int PAPI_get_eventset_component(int handle)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    return set->component < 0 ? fail(PAPI_ENOCMP) : set->component;
}

static int add_event(int handle, int code)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    if (!(code & PAPI_UE_MASK))
        return fail(PAPI_EINVAL);
    LOCKED;
    struct papi_event event = {.code = code};
    TRY(event_define(code, &event.definition));
    if (event_set_position(set, code) >= 0)
        return fail_because(PAPI_ECNFLCT, "the set has that event already");
    if (set->events.len == LIMIT_PAPI_EVENTS)
        return fail_because(PAPI_ECOUNT, "a set may have %d events", LIMIT_PAPI_EVENTS);
    if (set->component < 0)
        TRY(PAPI_assign_eventset_component(handle, COMPONENT_EVENTS));
    if (set->started)
        event_set_close(set); /* while its counters still match its events */
    if (vec_push(&set->events, event) < 0)
        return fail(PAPI_ENOMEM);
    int rc = event_set_open(set);
    set->events.len -= rc < 0;
    return rc;
}

/* With PAPI_VERBOSE, says why an event was refused, or how its count differs from its name. */
static int explain(int rc, int code)
{
    if (!library_is_verbose())
        return rc;
    PAPI_event_info_t info;
    if (rc < 0)
        say("tally: %s", failure_reason());
    else if (PAPI_get_event_info(code, &info) == PAPI_OK && info.note[0])
        say("tally: %s: %s", info.symbol, info.note);
    return rc;
}

int PAPI_add_event(int handle, int code)
{
    return explain(add_event(handle, code), code);
}

int PAPI_add_named_event(int handle, const char *name)
{
    int code = 0;
    int rc = PAPI_event_name_to_code(name, &code);
    return rc < 0 ? explain(rc, 0) : PAPI_add_event(handle, code);
}

int PAPI_remove_event(int handle, int code)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    int position = event_set_position(set, code);
    if (position < 0)
        return fail_because(PAPI_EINVAL, "the set does not have that event");
    LOCKED;
    event_set_close(set); /* an attached task may have ended, so nothing is opened now */
    struct papi_event *event = &set->events.items[position];
    watch_fini(&event->watch);
    memmove(event, event + 1, (--set->events.len - (size_t)position) * sizeof *event);
    return PAPI_OK;
}

int PAPI_remove_named_event(int handle, const char *name)
{
    int code = 0;
    TRY(PAPI_event_name_to_code(name, &code));
    return PAPI_remove_event(handle, code);
}

/* Returns PAPI_OK, the first event's error, or how many succeeded before one failed. */
static int change_each(int (*change)(int, int), int handle, const int *codes, int number)
{
    if (!codes || number <= 0)
        return fail(PAPI_EINVAL);
    for (int i = 0; i < number; i++) {
        int rc = change(handle, codes[i]);
        if (rc < 0)
            return i ? i : rc;
    }
    return PAPI_OK;
}

int PAPI_add_events(int handle, int *codes, int number)
{
    return change_each(PAPI_add_event, handle, codes, number);
}

int PAPI_remove_events(int handle, int *codes, int number)
{
    return change_each(PAPI_remove_event, handle, codes, number);
}

int PAPI_num_events(int handle)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    return (int)set->events.len;
}

int PAPI_list_events(int handle, int *codes, int *number)
{
    if (!number || *number < 0 || (!codes && *number > 0))
        return fail(PAPI_EINVAL);
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    for (size_t i = 0; i < set->events.len && i < (size_t)*number; i++)
        codes[i] = set->events.items[i].code;
    *number = (int)(*number ? min_u64(set->events.len, (size_t)*number) : set->events.len);
    return PAPI_OK;
}

int PAPI_state(int handle, int *status)
{
    if (!status)
        return fail(PAPI_EINVAL);
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    *status = (set->running ? PAPI_RUNNING : PAPI_STOPPED) |
              (set->scope.multiplexed || set->estimated ? PAPI_MULTIPLEXING : 0) |
              (set->scope.tid ? PAPI_ATTACHED : 0) | (set->scope.cpu >= 0 ? PAPI_CPU_ATTACHED : 0);
    vec_each(event, &set->events)
        *status |= (event->watch.threshold ? PAPI_OVERFLOWING : 0) |
                   (event->watch.histograms ? PAPI_PROFILING : 0);
    return PAPI_OK;
}
