/*
 * tally's own signals and limits. Signals are blocked and read from a descriptor, and the soft
 * limit on descriptors is raised. The original state is kept, so that a workload starts with it.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

struct signals {
    int fd;
    sigset_t mask; /* the original mask */
    sigset_t caught;
    bool ignored_children;
    struct rlimit files;
    bool raised_files;
};

/* Catches SIGINT, SIGTERM, SIGCHLD and, unless they are ignored, SIGHUP and SIGQUIT. */
int signals_init(struct signals *signals, struct tally_error *err);
/* Also catches SIGUSR2, which is never a request to stop. */
void signals_catch_request(struct signals *signals);
void signals_fini(struct signals *signals);
/* Gives a child the state that tally was started with. Safe after vfork(). */
void signals_restore(const struct signals *signals);

struct caught_signal {
    int number;         /* 0 if nothing is pending */
    bool from_terminal; /* so the whole foreground group has it already */
};

struct caught_signal signals_next(const struct signals *signals);
/* Reads all pending signals. If `*stop` is 0, sets it to the first that asks to stop. */
void signals_drain(const struct signals *signals, int *stop);

/* Converts a wait status as a shell does: to the exit code, or to 128 + the signal. */
int exit_status_of(int wait_status);
