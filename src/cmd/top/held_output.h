/*
 * The standard descriptors of top's command. Its stdout goes to stderr, to stay out of the tables.
 * Under the browser it gets no keys, and what it would write to the terminal is held until the end.
 */
#pragma once

#include "base/buf.h"
#include "target/launch/spawn.h"

struct held_output {
    struct spawn_options spawn;
    int fd; /* the pipe's read end, which does not block; -1 if nothing is held back */
    struct buf bytes;
    uint64_t dropped; /* bytes from before those that are held */
};

/* Call held_output_release() even on failure. */
int held_output_open(struct held_output *held, bool in_browser, struct tally_error *err);
/* Closes our copies of the command's descriptors, once it has started. */
void held_output_close_child_fds(struct held_output *held);
void held_output_read(struct held_output *held);
/* Writes what was held to stderr. Fails if memory ran out for it. */
int held_output_release(struct held_output *held, struct tally_error *err);
