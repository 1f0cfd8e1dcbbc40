/*
 * The command's own process state. Signals are blocked and read from a descriptor, and the soft
 * limit on descriptors is raised; what they were is kept, so that a workload gets exactly that.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

struct signals {
    int fd;
    sigset_t mask; /* as it was */
    bool ignored_children;
    struct rlimit files;
    bool raised_files;
};

/* Catches SIGINT, SIGTERM, SIGCHLD and, unless they are ignored, SIGHUP and SIGQUIT. */
int signals_init(struct signals *signals, struct tally_error *err);
void signals_fini(struct signals *signals);
/* Gives a child the state that tally was started with. Safe after vfork(). */
void signals_restore(const struct signals *signals);

struct caught {
    int number;         /* 0 if nothing is pending */
    bool from_terminal; /* so the whole foreground group has it already */
};

struct caught signals_next(const struct signals *signals);
/* Takes all that are pending. If `*stop` is 0, it gets the first that is not SIGCHLD. */
void signals_drain(const struct signals *signals, int *stop);

/* What a shell would make of a wait status: the exit code, or 128 + the signal. */
int exit_status_of(int wait_status);
