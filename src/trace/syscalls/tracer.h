/*
 * The BPF program for system calls, as a feeder of the recorder. Nothing is pinned, so it ends with
 * tally, however tally ends.
 */
#pragma once

#include "sys/bpf.h"
#include "trace/sources/setup.h"
#include "trace/syscalls/call.h"

/* Fill `settings` with the filters and what to produce, and zero the rest. */
struct syscall_tracer {
    struct sample_feeder feeder; /* first, for a cast */
    struct syscall_settings settings;
    struct loaded_bpf bpf;
    int links[3];
    size_t link_count;
    uint32_t cpus; /* that the machine can ever have */
};

/* Loads the program, which runs once a recording with this feeder has started. */
int syscall_tracer_load(struct syscall_tracer *tracer, const struct syscall_table *table,
                        struct tally_error *err);
void syscall_tracer_stop(struct syscall_tracer *tracer);
void syscall_tracer_fini(struct syscall_tracer *tracer);

struct sum_visitor {
    int (*time)(void *context, const struct call_time_key *key, const struct call_time_sum *sum);
    /* The name is NULL if there was no room for it. */
    int (*file)(void *context, uint32_t number, const char *name, const struct call_file_sum *sum);
    void *context;
};

/* After it has stopped, these read what the kernel has added up. They return 0 or -errno. */
int syscall_tracer_visit(const struct syscall_tracer *tracer, const struct sum_visitor *visitor);
int syscall_tracer_count(const struct syscall_tracer *tracer, struct syscall_counters *counters);
