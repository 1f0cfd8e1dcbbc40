/* Checks what is at an output's path. In a shared folder, another user may have put it there. */
#pragma once

#include <signal.h>

#include <sys/stat.h>

#include "base/error.h"
#include "sys/file.h"

struct output {
    const char *path;
    bool exists, is_link;
    struct stat info;   /* of what the path leads to */
    struct path target; /* the name to replace: the path, or the regular file that it links to */
};

/*
 * Refuses another user's link, unless it leads to that user's own file, and another user's FIFO in
 * a folder such as /tmp. The kernel does the like only where fs.protected_* are set.
 */
int output_find(struct output *output, const char *path, struct tally_error *err);
/* Opens the file for writing, unless it has been swapped. Returns a descriptor or -errno. */
int output_open(const struct output *output, int flags);
/* "cannot write PATH: ...", from a negative errno. */
int output_failure(const char *path, int rc, struct tally_error *err);
/* Blocks the signals that ask a process to end, while a file is unfinished. Gives the old mask. */
void output_hold_signals(sigset_t *before);
