/*
 * PAPI_overflow() and PAPI_profil(). The kernel signals the counted thread when an event passes its
 * period. With the FORCE_SW flags, a timer's signal polls the counts instead.
 */
#pragma once

#include <time.h>

#include "base/vec.h"
#include "lib/papi/library.h"

#define OVERFLOW_SIGNAL (SIGRTMIN + 2) /* as PAPI's, which programs know to leave alone */

/* What happens each time that one event passes its threshold. */
struct papi_watch {
    int threshold; /* 0: nothing */
    bool polled;
    long long reached; /* if polled, the count at the latest multiple that was reported */
    PAPI_overflow_handler_t handler;
    PAPI_sprofil_t *histograms; /* instead of a handler */
    int histogram_count, histogram_flags;
    unsigned random_state;
};

static inline uint64_t watch_period(const struct papi_watch *watch)
{
    return watch->polled ? 0 : (uint64_t)watch->threshold;
}

static inline void watch_fini(struct papi_watch *watch)
{
    free(watch->histograms);
    *watch = (struct papi_watch){0};
}

struct papi_interrupt {
    int fd;
    size_t position; /* of its event in the set */
    int credit;      /* overflows that the kernel has yet to be allowed */
    int waiting;     /* overflows that have yet to be reported */
};

struct papi_overflow {
    VEC(struct papi_interrupt) interrupts;
    bool has_timer;
    timer_t timer;
    uint64_t poll_ns;
};

struct papi_event_set;

/* Replaces an event's watch, and takes over the new one's histograms. */
int overflow_watch(int handle, int code, struct papi_watch watch);

/* After the set's counters have opened, and before they close. */
int overflow_connect(struct papi_event_set *set);
void overflow_disconnect(struct papi_event_set *set);

/* These do nothing special for a set without watches, and a signal handler may call them. */
int overflow_start(struct papi_event_set *set);
/* Turns the counters on. */
int overflow_resume(struct papi_event_set *set);
void overflow_stop(struct papi_event_set *set);
/* Takes the signals that the thread has blocked, to learn whether the kernel stopped an event. */
void overflow_collect(struct papi_event_set *set);

/* From profil.c. `weight` is the number of thresholds that the sample stands for. */
void profil_add(struct papi_watch *watch, uintptr_t address, long long weight);
