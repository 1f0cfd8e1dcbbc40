/*
 * Probes defined through tracefs.
 *
 * The uprobe and kprobe PMUs leave no state, but an inherited event cannot use them: at every fork
 * the kernel reads the probe's name again, from the address space of the task that forks, and
 * fails the fork if it is not there. Such events get a definition in tracefs instead, under a group
 * that names the process which made it.
 */
#pragma once

#include "base/error.h"

struct probe {
    bool in_kernel, on_return;
    const char *where; /* a file's path, or a kernel function */
    uint64_t offset;
};

/* Defines the probe under a name made from `key`, and gives its tracepoint id. */
int probe_define(int tracefs, const struct probe *probe, uintptr_t key, uint64_t *id,
                 struct tally_error *err);
/* Call it once the events on it are closed. */
void probe_remove(int tracefs, const struct probe *probe, uintptr_t key);
/* Removes the definitions of processes that no longer run; returns how many are still in use. */
size_t probe_sweep(int tracefs);
