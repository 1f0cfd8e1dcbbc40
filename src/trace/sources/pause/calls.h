/*
 * What a stop does to a system call, and how that is undone. To the kernel a stop is a signal
 * without a handler. It repeats most calls by itself, but some give EINTR, and a transfer that has
 * begun returns a short count.
 */
#pragma once

#include "trace/sources/pause/tracee.h"

/* The rest of a transfer, which the thread makes as further calls while it stays traced. */
struct transfer {
    struct tracee first; /* as it left the program's own call */
    struct task_call piece;
    unsigned address_at, size_at; /* among the piece's arguments; 0 if it has no address */
    uint64_t vector, parts_left;  /* the program's iovecs that have not been begun */
    int64_t done;
    bool is_indivisible; /* its one piece is the whole call again, and `done` is its result */
    bool is_cut;         /* no further piece is to begin */
    bool is_inside;      /* between a piece's entry and its exit */
};

/* Whether the call does nothing but wait. */
bool call_only_waits(int64_t number, bool is_compat);
/*
 * Whether a stop would leave this blocked call as it is. It has waited for at most `waited_ns`.
 * Returns 1, 0, or the negative errno of a shortage.
 */
int call_survives_stop(const struct tracee *tracee, const struct task_call *call,
                       uint64_t waited_ns);

enum {
    CALL_IS_UNFINISHED = 1,
    CALL_IS_BROKEN, /* the stop may have ended it early, and it cannot be resumed */
};

/*
 * Undoes what the stop did to the call that the thread is leaving. If it returns
 * CALL_IS_UNFINISHED, resume the thread with PTRACE_SYSCALL and go on with the functions below.
 * Otherwise it returns 0, CALL_IS_BROKEN or the negative errno of a shortage, and the thread can be
 * let go. `blocked` is the call that it was in just before the stop, or NULL.
 */
int call_repair(const struct tracee *tracee, const struct task_call *blocked,
                struct transfer *transfer);
/* For each stop at a call's entry or exit. It returns as call_repair() does. */
int transfer_step(struct transfer *transfer);
/* At any other stop: makes the program's call return what has been transferred. */
void transfer_end(struct transfer *transfer);
