/*
 * For --wall: from the sample of a wake-up to the thread that it woke and what to blame for it. A
 * zeroed struct needs only its first four members.
 */
#pragma once

#include "trace/recorder/off_cpu.h"

struct wakers {
    const struct setup *setup;
    const struct process_table *processes;
    struct off_cpu *off_cpu;
    struct symbol_store *symbols;
    struct map kind_by_address; /* of the frames of softirqs */
    /* In a pid namespace, a thread's pid outside it is known once it has left a CPU. */
    struct map tid_by_outer_pid;
    VEC(uint32_t) outer_pids; /* by the thread's index */
};

void wakers_fini(struct wakers *wakers);
int wakers_take(struct wakers *wakers, enum wakeup_event event, const struct sample *sample);
/* At its exit. */
void wakers_forget(struct wakers *wakers, const struct thread *thread);
