/* The target of --uid. */
#pragma once

#include "base/error.h"
#include "sys/proc.h"

/* Appends the running processes of a user name or uid, except tally. It fails if there are none. */
int user_processes(const char *user, pid_vec *pids, struct tally_error *err);
