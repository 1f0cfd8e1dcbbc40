/*
 * A traced thread's exec gains no privilege. A thread can be inside execve() when it is told to
 * stop, and nothing shows that beforehand. It then stops before the program's first instruction,
 * and is made to execute the program again, untraced.
 */
#pragma once

#include "trace/sources/pause/tracee.h"

enum {
    EXEC_LOST_PRIVILEGE = 1,
    EXEC_IS_REPEATED, /* and could not be repeated */
};

/* Call it for each stopped thread. Returns 0, the above, or the negative errno of a shortage. */
int privileged_exec_redo(const struct tracee *tracee);
