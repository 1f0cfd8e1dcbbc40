// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Runs at each hit of a tracepoint or a probe. The kernel attaches such a program to the
 * tracepoint, not to the event, so it runs for every task of the machine, and must never hide a hit
 * from others.
 */
#include "trace/sources/bpf/copy_stack.h"

/* An array until Linux 6.1, whose second element is for software events. */
struct task_struct___with_contexts {
    struct perf_event_context *perf_event_ctxp[2];
} __attribute__((preserve_access_index));

struct task_struct___with_context {
    struct perf_event_context *perf_event_ctxp;
} __attribute__((preserve_access_index));

static __always_inline int has_perf_events(void)
{
    const struct task_struct___with_context *task = (void *)bpf_get_current_task();
    const struct task_struct___with_contexts *older = (const void *)task;
    if (bpf_core_field_exists(task->perf_event_ctxp))
        return BPF_CORE_READ(task, perf_event_ctxp) != 0;
    return BPF_CORE_READ(older, perf_event_ctxp[1]) != 0;
}

static __always_inline int at_hit(void *context)
{
    const struct copy_settings *settings = read_settings();
    if (settings && (settings->every_task || has_perf_events()))
        copy_stack(context, -1, 0, settings);
    return 1;
}

SEC("tracepoint")
int tally_tracepoint(void *context)
{
    return at_hit(context);
}

SEC("kprobe")
int tally_probe(void *context)
{
    return at_hit(context);
}
