/* Looking at and changing a task that ptrace has stopped at a system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    NAME_BYTES = 512
};

struct call {
    pid_t tid;
    long number;
    uint64_t args[6];
};

bool process_memory_read(pid_t tid, uint64_t address, void *to, size_t size);
void tracee_write(pid_t tid, uint64_t address, const void *from, size_t size);
/* At the entry of a call. */
void tracee_skip_call(pid_t tid);
void tracee_set_third_argument(pid_t tid, uint64_t value);
/* At its exit. */
void tracee_set_result(pid_t tid, long value);
void tracee_descriptor(pid_t tid, int fd, char name[NAME_BYTES]);

/* Such as "read /proc/#/status", the same in each run. False if the call is of no interest. */
bool call_name(const struct call *call, char name[NAME_BYTES]);

/* The errno with which Linux 5.4 would refuse the call, or 0. */
int old_kernel_refusal(const struct call *call);
/* Changes the answer of a call that has succeeded into that of Linux 5.4. */
void old_kernel_answer(const struct call *call);
