/*
 * Event sets. A set's counters are opened again for each event that is added, since only the kernel
 * can say whether it fits. Other changes may just close them, and the next start opens them.
 * One thread at a time uses a set.
 */
#pragma once

#include "lib/papi/counters.h"
#include "lib/papi/overflow.h"
#include "lib/papi/presets.h"

struct papi_event {
    int code;
    struct papi_definition definition;
    uint16_t counters[PAPI_MAX_INFO_TERMS]; /* for each term; events may share one */
    long long offset;                       /* from PAPI_write(), PAPI_accum() or closed counters */
    struct papi_watch watch;
};

struct papi_event_set {
    int handle;
    volatile bool running;          /* the overflow signal's handler reads it */
    bool plain;                     /* the values are the counts, in order and with no offset */
    bool estimated;                 /* a read since the start was scaled */
    bool started;                   /* the open counters have counted */
    bool lost;                      /* there are no true counts until the next start */
    struct papi_counters *counters; /* NULL while they are closed */
    VEC(struct papi_event) events;
    int component; /* -1 until it is assigned, or has an event */
    int granularity;
    struct papi_scope scope; /* its `cpu` is that of PAPI_CPU_ATTACH */
    struct papi_overflow overflow;
    uint64_t own_serial; /* see own_set.h; 0 for a set of the program's */
};

/* These take no lock. */
int event_set_find(int handle, struct papi_event_set **set);
int event_set_find_stopped(int handle, struct papi_event_set **set);
int event_set_check_component(const struct papi_event_set *set);
/* The event's position in the set, or an error. */
int event_set_position(const struct papi_event_set *set, int code);
/* Whether each value can be read straight from the counters. */
void event_set_update_plain(struct papi_event_set *set);

/* Opens the counters for the set as it is now. On failure the old ones stay. */
int event_set_open(struct papi_event_set *set);
/* The set keeps its values. */
void event_set_close(struct papi_event_set *set);

/* Call these with the library's lock held. */
void event_sets_destroy(void);
/* In a forked child: closes the parent's counters, without stopping them. */
void event_sets_disown(void);

/* From counting.c. Returns as papi_counters_read() does. */
int event_set_read(struct papi_event_set *set, long long *values);
