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
#include "base/vec.h"
#include "sys/file.h"

struct probe_place {
    uint64_t offset;
    uint64_t
        semaphore; /* the file offset of a counter that the kernel raises while probing; or 0 */
};

typedef VEC(struct probe_place) probe_place_vec;

static inline void probe_place_vec_fini(probe_place_vec *places)
{
    vec_fini(places);
}

struct probe {
    bool in_kernel, on_return;
    const char *where; /* a file's path, or a kernel function */
    uint64_t offset;
    /* If there are any, they replace `offset`, and are one event that only tracefs can define. */
    const struct probe_place *places;
    size_t place_count;
    /* With places: tracefs's fetch arguments. The samples then have that payload, and no stack. */
    const char *fetch;
};

/* The real path of a file to probe. A bare name is looked for here, in PATH, then among libraries.
 */
int probe_find_file(const char *name, struct path *real, struct tally_error *err);

/*
 * Whether the kernel can be kept from swapping event contexts.
 *
 * A uprobe stays installed in a process while an event made for that process is open. On a switch
 * between related tasks the kernel swaps their contexts, so one task's exit closes the other's
 * event and its later calls are lost. Since Linux 6.12, an inherited event with PERF_SAMPLE_READ
 * prevents the swap. Older kernels refuse such an event.
 */
bool probe_can_stop_swaps(void);

/* Explains the errno with which the kernel refused the probe. */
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
