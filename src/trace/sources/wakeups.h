/* For --wall: the tracepoints that say who woke a thread. Their samples never reach the file. */
#pragma once

#include "lib/ring/sample.h"
#include "target/selection/selection.h"

enum wakeup_event {
    WAKEUP_PLAIN,
    WAKEUP_IN_SOFTIRQ, /* it has the kernel's chain, which tells whose work that is */
    WAKEUP_OWN_PID,    /* only in a pid namespace: a switch, for the thread's pid outside it */
    WAKEUP_EVENTS
};

/* A zeroed struct has no events. */
struct wakeup_events {
    struct extra_event events[WAKEUP_EVENTS];
    uint32_t count;
    uint32_t pid_offset; /* in the payload of sched_waking */
};

/* A tracepoint's pids are those of the initial namespace, unlike the tid of its sample. */
struct wakeup_fields {
    uint32_t woken_pid, own_pid;
    bool in_interrupt; /* of any kind */
};

/* Adds the events to the selection, if tracefs has them. It fails only on a shortage. */
int wakeup_events_add(struct wakeup_events *wakeups, struct selection *selection,
                      struct tally_error *err);
/* Call it once the selection is prepared. */
void wakeup_events_filter(const struct wakeup_events *wakeups, struct selection *selection);
/* WAKEUP_EVENTS if the series is none of them. */
static inline enum wakeup_event wakeup_event_of(const struct wakeup_events *wakeups,
                                                const struct series *series)
{
    for (uint32_t i = 0; i < wakeups->count; i++)
        if (series->event == wakeups->events[i].event)
            return i;
    return WAKEUP_EVENTS;
}
void wakeup_event_configure(enum wakeup_event event, struct perf_event_attr *attr);
/* Whether the kernel has accepted them all. */
bool wakeup_events_work(const struct wakeup_events *wakeups, const struct plan *plan);
/* False if the payload is too short. */
bool wakeup_decode(const struct wakeup_events *wakeups, const struct sample *sample,
                   struct wakeup_fields *wakeup);
