/* One run of `stat`: open, start, wait while serving intervals and --control, read. */
#pragma once

#include "cmd/stat/passes.h"
#include "cmd/stat/recording.h"
#include "target/launch/control.h"
#include "target/launch/watch.h"

/* The state that lasts from one run to the next. */
struct stat_session {
    struct stat_request *request;
    struct signals signals;
    struct control control;
    struct notes notes;
    struct passes passes;
    struct run_outcome outcome;
    struct stat_report report;
    struct stat_recording recording;
    struct results results;  /* of the runs */
    struct results interval; /* of the latest interval */
    int signal;              /* the first signal that asked tally to stop; 0 if none has */
};

struct stat_run {
    struct stat_session *session;
    struct counter_set set;
    struct child child;
    int hotplug; /* see hotplug_watch() */
    count_vec counts, previous;
    bool counts_lost;

    uint64_t epoch; /* the time that intervals are measured from */
    bool on;        /* any event is enabled */
    bool all_on; /* the last request for all events; it stands in for `on` if none can be counted */
    uint64_t on_since, on_ns, on_ns_before_interval;
    bool *was_on, *was_on_in_interval; /* for each series */
    uint64_t intervals;

    struct watch watch;
    bool discarded; /* a signal cut it short, and whole runs came before it */
    bool denied;    /* nothing may be counted, so nothing was run */
};

/* Counts once and adds the result to the session. The events stay open until run_fini(). */
int run_once(struct stat_run *run, struct stat_session *session, struct tally_error *err);
void run_fini(struct stat_run *run);

/* For wait.c. */

/* Returns when the target has ended or the count is to stop. */
int run_wait(struct stat_run *run, struct tally_error *err);
bool run_switch(struct stat_run *run, const char *event, bool on);
int run_interval(struct stat_run *run, struct tally_error *err);
