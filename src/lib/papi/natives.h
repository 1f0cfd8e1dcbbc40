/*
 * Native events: names in PAPI's spellings, turned into tally's and given codes. An event keeps its
 * code and its address until the process ends. Call these with the library's lock held.
 */
#pragma once

#include "lib/event/event.h"
#include "lib/papi/library.h"
#include "metrics/tables/tables.h"

struct papi_native {
    int code;
    const char *name;     /* as the program gave it */
    const char *spelling; /* in tally's language */
    const char *description;
    int cpu;             /* from :cpu=N, or -1 */
    bool own_name;       /* it is known without libpfm4 */
    int next, next_mask; /* the codes that follow it in PAPI_enum_event(), or 0 */

    /* From native_try(). */
    bool tried;
    int verdict;      /* PAPI_OK if it can be counted */
    const char *note; /* why not; or how its count differs from the request */
    const char *unit;
    bool on_core, system_wide, snapshot;
};

/* Gives an event list the tables of TALLY_EVENTS_DIR, and the core PMUs if they are known. */
int natives_init_list(struct event_list *list);
/* The tables, and the machine's PMUs. */
int natives_tables(struct tables **tables);
/* For text that lasts as long as the events do. */
struct arena *natives_arena(void);

/* NULL if no event has that code. */
struct papi_native *native_of(int code);
int native_find(const char *name, enum lookup_effort effort, struct papi_native **native);
/* Gives a code to a name that is known to be an event's, without looking it up. */
int native_add(const char *name, struct papi_native **native);
/* The event in PAPI's spelling of a generic one, such as perf::TASK-CLOCK. */
int native_add_generic(const struct builtin *builtin, struct papi_native **native);
/* Opens the event once, to learn whether it can be counted. Returns its verdict, or a shortage. */
int native_try(struct papi_native *native);

/* From native_list.c. Lists the machine's events on first use. */
int natives_list(int *first, int *count);
