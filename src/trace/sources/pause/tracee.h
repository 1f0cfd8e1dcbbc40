/*
 * The registers and memory of a thread that the calling thread has stopped with ptrace. This is all
 * that the pause sampler knows of the architecture, apart from the numbers of system calls.
 */
#pragma once

#include <sys/user.h>

#include "sys/memory.h"
#include "trace/sources/pause/procfs.h"
#include "trace/sources/user_regs.h"

enum {
    I386_EXECVE = 11
};

struct tracee {
    pid_t pid, tid;
    bool is_compat; /* a 32-bit process */
    struct user_regs_struct regs;
};

/* Whether this user may trace the thread. */
bool tracee_is_allowed(pid_t tid);
/* Fills in the rest from `pid` and `tid`. */
int tracee_load(struct tracee *tracee);
int tracee_store(const struct tracee *tracee);
uint64_t tracee_pc(const struct tracee *tracee);
uint64_t tracee_sp(const struct tracee *tracee);
uint64_t tracee_fp(const struct tracee *tracee);
/* Whether an exec has just cleared its registers. */
bool tracee_is_at_entry(const struct tracee *tracee);
const void *tracee_call_instruction(const struct tracee *tracee, size_t *size);
/* The address of its control block, or 0. */
uint64_t tracee_thread_pointer(const struct tracee *tracee);
/* The words in which a thread of Go keeps its current g; 0 where there is none. */
void tracee_go_candidates(const struct tracee *tracee, uint64_t candidates[2]);
/* Gives a thread that is not stopped the only two registers that /proc shows, and zeroes the rest.
 */
void tracee_from_call(struct tracee *tracee, const struct task_call *call);

/* The number of the system call that the thread is leaving, or -1 if it was in its own code. */
int64_t tracee_call_number(const struct tracee *tracee);
int64_t tracee_call_result(const struct tracee *tracee);
/* Whether the kernel will make the call again by itself. */
bool tracee_call_restarts(const struct tracee *tracee);
/* The call, if its arguments are known for sure. With -ENODATA, all but the first are. */
int tracee_call(const struct tracee *tracee, struct task_call *call);

/* These change only the struct. The thread must be leaving a call. */
void tracee_set_result(struct tracee *tracee, int64_t result);
/* Makes it execute this call, with the instruction that ends at the call's `pc`. */
void tracee_set_call(struct tracee *tracee, const struct task_call *call);
/* Makes it repeat a call that gave EINTR. */
void tracee_set_restart(struct tracee *tracee, const struct task_call *call);

/* Reads up to 8 words of the thread's own width. */
bool tracee_read_words(const struct tracee *tracee, uint64_t addr, uint64_t *words, size_t count);
