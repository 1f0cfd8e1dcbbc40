/*
 * Native events, open in libtally with PAPI's rules: an event that cannot be counted is an error,
 * and hardware events count together unless they may be multiplexed. Opening needs the library's
 * lock. The other calls allocate nothing, and a signal handler may make them.
 */
#pragma once

#include "lib/api/fast_read.h"
#include "lib/papi/natives.h"

/* Whom to count, and how. */
struct papi_scope {
    int domain;
    pid_t tid;       /* 0: the calling thread */
    int cpu;         /* count only on this CPU; or -1 */
    bool every_task; /* of that CPU, or else of the current one */
    bool inherit, multiplexed;
};

struct papi_request {
    const struct papi_native *native;
    uint64_t period; /* it interrupts after so many events; or 0 */
};

/* It points into itself. Request i is the plan's series i. */
struct papi_counters {
    size_t count;
    struct fast_reader fast;
    struct papi_scope scope;
    uint64_t opener; /* see library_thread() */
    struct cpuset cpus;
    struct event_list events;
    struct plan plan;
    struct notes notes;
    struct counter_set set;
};

/* They are stopped at first. Close them even on failure. */
int papi_counters_open(const struct papi_request *requests, size_t count,
                       const struct papi_scope *scope, struct papi_counters **counters);
/* Sets the pointer to NULL. */
void papi_counters_close(struct papi_counters **counters);

int papi_counters_switch(struct papi_counters *counters, bool on);
void papi_counters_reset(struct papi_counters *counters);

enum {
    COUNTS_ESTIMATED = 1
};

/* Returns PAPI_OK if every count is exact, COUNTS_ESTIMATED, or an error. */
int papi_counters_read(const struct papi_counters *counters, long long *counts);
