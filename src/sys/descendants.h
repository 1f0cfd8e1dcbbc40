/* The processes below others, from the parents that /proc shows. */
#pragma once

#include "sys/proc.h"

/*
 * Appends the running descendants of the processes in `pids`, leaving out the caller and what it
 * has started. Returns 1, or 0 if processes ended too fast to be sure that none is missing, or a
 * negative errno.
 */
int descendants_add(pid_vec *pids);
