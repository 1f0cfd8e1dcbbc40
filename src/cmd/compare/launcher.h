/*
 * A small process that starts each run. exec() carries the peak memory of the old program over to
 * the new one, so a command that tally started itself would never seem smaller than tally. The
 * launcher is forked before tally grows, and touches almost nothing. Its commands are tally's own
 * children, and inherit the events that are open on it.
 */
#pragma once

#include "target/launch/spawn.h"

struct launcher {
    const struct signals *signals;
    pid_t pid;
    int socket;
    int errors; /* what the commands write to stderr; -1 if that is shown */
};

struct launched_command {
    struct child child;
    uint64_t start_ns;
    uint64_t floor_bytes; /* the launcher's own peak memory */
};

/*
 * The commands' stdin is /dev/null. With `show_output`, their output goes to stderr. Call
 * launcher_stop() even on failure.
 */
int launcher_start(struct launcher *launcher, const struct signals *signals, bool show_output,
                   struct tally_error *err);
void launcher_stop(struct launcher *launcher);

/* Starts a command. Its words must have been in memory before launcher_start(). */
int launcher_run(const struct launcher *launcher, char *const *argv,
                 struct launched_command *launch, struct tally_error *err);
