/* One run of `stat`: open, start, wait while serving intervals and --control, read. */
#pragma once

#include "cmd/stat/passes.h"
#include "cmd/stat/report.h"
#include "target/launch/control.h"
#include "target/launch/watch.h"

/* What lasts from one run to the next. */
struct session {
    struct stat_request *request;
    struct signals signals;
    struct control control;
    struct notes notes;
    struct passes passes;
    struct outcome outcome;
    struct report report;
    struct results results;  /* of the runs */
    struct results interval; /* of the latest interval */
    int signal;              /* the first that asked us to stop; 0 if none has */
};

struct run {
    struct session *session;
    struct counter_set set;
    struct child child;
    int hotplug; /* see hotplug_watch() */
    count_vec counts, previous;
    bool counts_lost;

    uint64_t epoch; /* what the times of intervals count from */
    bool on;        /* any event is enabled */
    bool all_on;    /* as last asked; it decides when there is no event to enable */
    uint64_t on_since, on_ns, on_ns_before_interval;
    bool *was_on, *was_on_in_interval; /* for each series */
    uint64_t intervals;

    struct watch watch;
    bool discarded; /* a signal cut it short, and whole runs came before it */
    bool denied;    /* nothing may be counted, so nothing was run */
};

/* Counts once and adds the result to the session. The events stay open until run_fini(). */
int run_once(struct run *run, struct session *session, struct tally_error *err);
void run_fini(struct run *run);

/* For wait.c. */

/* Returns when the target has ended or the count is to stop. */
int run_wait(struct run *run, struct tally_error *err);
bool run_switch(struct run *run, const char *event, bool on);
int run_interval(struct run *run, struct tally_error *err);
