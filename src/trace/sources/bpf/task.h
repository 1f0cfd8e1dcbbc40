// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * What the BPF programs know of the current task, and their way to the recorder. The same object
 * serves x86-64 and arm64: the kernel fills in the offsets of its own structs when it loads it.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "stacks/goroutine.h"
#include "trace/sources/bpf/piece.h"

char licence[] SEC("license") = "Dual MIT/GPL";

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs {
    unsigned long sp;
    unsigned long ip; /* x86-64 */
    unsigned long pc; /* arm64 */
    __u64 regs[31];   /* arm64 */
};

struct bpf_perf_event_data {
    __u64 sample_period;
};

struct mm_struct {
    unsigned long start_code, end_code, start_stack;
};

struct desc_struct {
    __u16 base0;
};

struct thread_struct {
    struct desc_struct tls_array[1]; /* x86-64 */
    unsigned long fsbase;            /* x86-64 */
    struct {
        unsigned long tp_value; /* arm64 */
    } uw;
};

struct task_struct {
    struct mm_struct *mm;
    struct thread_struct thread;
};
#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} tally_rings SEC(".maps");

/* Not a global variable, whose code in a skeleton ties bpftool to one version of libbpf. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct copy_settings));
} tally_settings SEC(".maps");

/* The thread libraries put the control block just above the stack. 0 if this one does not. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
    if (bpf_core_field_exists(task->thread.uw.tp_value))
        return task->thread.uw.tp_value;
    /* The block begins with its own address. Go uses the register for something else. */
    __u64 base = task->thread.fsbase;
    __u64 first = 0;
    __u32 size = sizeof first;
    if (!base) {
        /* 32-bit code has it in its first segment descriptor, as bits 16 to 39 and 56 to 63. */
        __u64 descriptor;
        bpf_core_read(&descriptor, sizeof descriptor, &task->thread.tls_array);
        base = (descriptor >> 16 & 0xffffff) | descriptor >> 56 << 24;
        size = sizeof(__u32);
    }
    bpf_probe_read_user(&first, size, (const void *)base);
    return first == base ? base : 0;
}

static __always_inline long read_user(void *unused, void *to, __u32 size, __u64 addr)
{
    return bpf_probe_read_user(to, size, (const void *)addr);
}
