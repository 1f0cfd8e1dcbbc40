/* Starting a workload so that events are in place before its first instruction. */
#pragma once

#include "lib/counter/plan.h"
#include "target/launch/signals.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

enum spawn_mode {
    /*
     * vfork and exec. The workload inherits events that are open on tally, and its exec enables
     * them.
     */
    SPAWN_DIRECT,
    /*
     * The child waits while events are opened on it. This suits events that must not be open on
     * tally.
     */
    SPAWN_HELD,
    /*
     * A helper waits while events are opened on it, creates the child, and exits. The child's
     * events are then inherited, so they leave exit records, and they can still be enabled at any
     * time.
     */
    SPAWN_RELAYED,
};

/* What to change in the workload's process just before its exec. */
struct spawn_options {
    int stdio[3];      /* descriptors above 2 that become 0, 1 and 2; -1 leaves that one alone */
    bool ends_with_us; /* the workload gets SIGTERM when the calling thread ends */
};

struct child {
    const struct signals *signals;
    char *const *argv;
    enum spawn_mode mode;
    struct spawn_options options;
    pid_t parent;
    pid_t pid;  /* the process to open events on, until spawn_settle(); 0 for tally itself */
    int socket; /* to a waiting child */
    bool exec_failed;
};

/* The steps, in order: prepare, open the events on child->pid, settle, start them, release. */
int spawn_prepare(struct child *child, const struct signals *signals, char *const *argv,
                  enum spawn_mode mode, struct tally_error *err);
int spawn_prepare_with(struct child *child, const struct signals *signals, char *const *argv,
                       enum spawn_mode mode, const struct spawn_options *options,
                       struct tally_error *err);
int spawn_settle(struct child *child, struct tally_error *err);
int spawn_release(struct child *child, struct tally_error *err);
/* Ends a child that was prepared and never released. */
void spawn_abandon(struct child *child);

/*
 * These fill the error for a fork that failed with errno, and for a failed exec, whose child is
 * reaped.
 */
int spawn_cannot_start(struct tally_error *err);
int spawn_exec_failure(struct child *child, int code, struct tally_error *err);

enum spawn_mode spawn_mode_for(const struct target *target);
/* What tally exits with when the exec failed with this result. */
int spawn_failure_status(int rc);

/* Tests whether this kernel writes a record of an inherited event's count when a child exits.
 * Returns 1, 0, or the negative errno of a shortage. */
int spawn_leaves_exit_record(void);

/*
 * Starts a process that removes tally's probes from tracefs if tally is killed, and returns its
 * pid. End it with spawn_stop_probe_cleaner() once the probes are gone.
 */
pid_t spawn_probe_cleaner(void);
void spawn_stop_probe_cleaner(pid_t probe_cleaner);
