/* System calls summed by call, by file and by stack. Its memory does not grow with the calls. */
#pragma once

#include "base/interner.h"
#include "metrics/statistics/durations.h"
#include "model/profile/profile.h"
#include "trace/syscalls/tracer.h"

struct error_count {
    unsigned error;
    uint64_t calls;
};

struct syscall_sum {
    const char *name;
    uint32_t number;
    uint64_t calls, errors, total_ns;
    struct durations durations; /* of those that were timed */
    VEC(struct error_count) by_error;
};

struct file_sum {
    const char *name, *call;
    uint32_t number;
    struct call_file_sum sum;
};

/* Its calls and time are estimates, unless the two counts are equal. */
struct stack_sum {
    const char *call;
    uint32_t number;
    uint32_t node; /* of the profile; until the end, an index among its pinned nodes */
    uint64_t samples, calls, total_ns;
};

/* Set `table`, zero the rest. */
struct syscall_summary {
    const struct syscall_table *table;
    struct arena arena;
    VEC(struct syscall_sum) calls;
    VEC(struct file_sum) files;
    VEC(struct stack_sum) stacks;
    struct map by_number, by_stack;
    struct interner by_file;
    uint64_t unfiled; /* calls whose file's name was not kept */
};

void syscall_summary_fini(struct syscall_summary *summary);

/* These return 0 or a negative errno. */
int syscall_summary_add(struct syscall_summary *summary, const struct call_head *call);
int syscall_summary_add_stack(struct syscall_summary *summary, const struct call_head *call,
                              uint32_t pin);
/* Takes the sums that the kernel has made. */
int syscall_summary_collect(struct syscall_summary *summary, const struct syscall_tracer *tracer);
/* Puts the most time first everywhere. Nothing can be added afterwards. */
int syscall_summary_finish(struct syscall_summary *summary, const struct profile *profile);
