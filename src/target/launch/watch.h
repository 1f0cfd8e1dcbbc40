/*
 * Waits for the end of a measurement: the command or the attached tasks exit, or a signal arrives.
 */
#pragma once

#include <poll.h>

#include "lib/counter/notes.h"
#include "target/launch/spawn.h"

#define NEVER UINT64_MAX

enum {
    WATCH_FDS = 2
};

struct watch {
    const struct signals *signals;
    const struct target *target;
    const struct child *child; /* NULL if there is no command */
    struct notes *notes;

    size_t next_target; /* the first of the attached ids that may still run */
    int target_fd;
    uint64_t poll_due, grace_due;
    sigset_t early; /* the signals that were pending when the command started */

    bool done;
    int signal;        /* the first signal that asked tally to stop; 0 if none has */
    bool forwarded;    /* tally acted on a signal that the command had not got from the terminal */
    bool sent_sigterm; /* watch_finish() told the command to end */
    bool requested;    /* SIGUSR2 has come; the caller resets it */
    bool child_ended;
    int wait_status;
    struct rusage usage;
};

/* Set the first four members, zero the rest, and call this once the command runs. */
void watch_begin(struct watch *watch);
void watch_end(struct watch *watch);

/*
 * Fills the first WATCH_FDS entries of `fds`, and sleeps until any entry is ready or until `due`.
 */
int watch_sleep(struct watch *watch, struct pollfd *fds, size_t count, uint64_t due,
                struct tally_error *err);
/* Deals with what watch_sleep() found. */
void watch_serve(struct watch *watch, const struct pollfd *fds);
/* Ends the measurement early: sends the command SIGTERM or, if there is none, ends the wait. */
void watch_finish(struct watch *watch);

/* Runs a line with /bin/sh and waits for it. Call it instead of watch_begin(). */
int watch_shell(struct watch *watch, const char *line, struct tally_error *err);

/* What tally exits with. Adds a note if a signal ended the command. */
int watch_status(const struct watch *watch);
