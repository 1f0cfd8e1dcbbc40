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

/*
 * A uprobe stays planted in a process while an event that was made for that process is open. But on
 * a switch between related tasks the kernel swaps their events, so one task's exit closes another's
 * and its further calls are lost. Since Linux 6.12, an inherited event with PERF_SAMPLE_READ
 * forbids the swap; before, such an event is refused.
 */
bool probe_can_stop_swaps(void);

/* Why the kernel answered an attempt to plant the probe with this errno. */
const char *probe_strerror(const struct probe *probe, int code);

/* Whether this user could define a probe. It changes nothing. */
int probe_check(int tracefs, bool in_kernel, struct tally_error *err);
/* Defines the probe under a name made from `key`, and gives its tracepoint id. */
int probe_define(int tracefs, const struct probe *probe, uintptr_t key, uint64_t *id,
                 struct tally_error *err);
/* Call it once the events on it are closed. */
void probe_remove(int tracefs, const struct probe *probe, uintptr_t key);
/* Removes the definitions of processes that no longer run; returns how many are still in use. */
size_t probe_sweep(int tracefs);
