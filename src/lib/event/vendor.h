/*
 * The CPU vendors' event names, from libpfm4. It is loaded by the first call here, once for the
 * process, since that library keeps global state. Any thread.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "sys/perf.h"

/*
 * libpfm4 crashes if its first read of a file fails while it starts. Those files are tried
 * beforehand, which does not help if they fail only the second time. A program that may handle
 * signals can set this before any other call. It must return start()'s result, or set *crashed and
 * leave errno as it was.
 */
extern int (*vendor_start_guard)(int (*start)(void), bool *crashed);

bool vendor_installed(void);
/* Fails if a shortage kept libpfm4 from loading, so that it only seems not to be installed. */
int vendor_check(struct tally_error *err);
/* NULL if this CPU's names are known; else why they are not. */
const char *vendor_unavailable(void);

/*
 * Encodes "pmu::event:umask:modifier". Returns -ENOENT, with no message, if no such event is known.
 * `pmu` gets libpfm4's name for the PMU.
 */
int vendor_encode(const char *name, union perf_attr *attr, const char **pmu,
                  struct tally_error *err);

struct vendor_event {
    const char *pmu, *name;
    const char *umask; /* NULL for the event as a whole */
    const char *description;
    bool is_core;
};

/* Calls visit for each event of the PMUs that are present, until it returns an error. */
int vendor_each(int (*visit)(void *context, const struct vendor_event *event), void *context);

/* The general-purpose counters of this CPU model, or 0 if it is unknown. */
unsigned vendor_counters(void);
