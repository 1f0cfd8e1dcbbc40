// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The body of the BPF programs. It writes the live part of the current task's user stack into the
 * CPU's ring buffer, in pieces, just before the sample.
 */
#pragma once

#include "trace/sources/bpf/copy_python.h"

enum {
    PAGE_BYTES = 4096,
    ABOVE_FIRST_FRAME = 256, /* the loader may move the sp up over some arguments */
    MOST_STEPS = 1024,
};

/* It is in a map, whose values the verifier does not follow, so that the program loads sooner. */
struct copy_progress {
    __u64 is_busy; /* a uprobe's program can be preempted, and run again for another task */
    __u64 at, end;
    __u64 period; /* 0 unless the last piece is to stand for the sample */
    __u32 top_is_known, by_page;
    __u64 has_left_goroutine;
    struct go_g g;
    struct stack_piece piece;
    char bytes[PIECE_BYTES + sizeof(struct piece_sample)];
};

struct copy_job {
    void *context;
    struct copy_progress *copy;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct copy_progress));
} tally_progress SEC(".maps");

/* Go keeps its g in the first thread-local variable, and on arm64 in a register unless it has
 * called C. */
static __always_inline int find_goroutine(const struct task_struct *task, struct go_g *g)
{
    __u64 g_at;
    __u64 candidate = 0;
    if (bpf_core_field_exists(task->thread.uw.tp_value)) {
        const struct pt_regs *regs = (const void *)bpf_task_pt_regs((struct task_struct *)task);
        int found = goroutine_find(read_user, 0, regs->regs[28], g);
        if (found)
            return found;
        g_at = task->thread.uw.tp_value + 16;
    } else {
        g_at = task->thread.fsbase - 8;
    }
    if (go_is_pointer(g_at))
        read_user(0, &candidate, sizeof candidate, g_at);
    return goroutine_find(read_user, 0, candidate, g);
}

static __always_inline void find_end(struct copy_progress *copy, const struct task_struct *task,
                                     const struct copy_settings *settings)
{
    __u64 sp = copy->at;
    __u64 most = settings->most_bytes;
    __u64 top = task->mm->start_stack + ABOVE_FIRST_FRAME;
    __u64 ids = bpf_get_current_pid_tgid();
    /* The first thread's control block is not on a stack, but fibers may lie just below it. */
    if (top - sp > most && (__u32)ids != ids >> 32)
        top = thread_pointer(task);
    int go = find_goroutine(task, &copy->g);
    int is_inside = go && sp >= copy->g.low && sp < copy->g.high;
    copy->has_left_goroutine = go == 2 && !is_inside;
    /* With cgo, the bounds of a thread's own stack are only the runtime's guess. */
    if (is_inside && (go == 2 || top - sp > most))
        top = copy->g.high;
    copy->top_is_known = top - sp <= most;
    if (most > BOUNDED_COPY_BYTES && !settings->is_deep[region_slot(sp)])
        most = BOUNDED_COPY_BYTES;
    copy->end = copy->top_is_known ? top : sp + most;
}

static __always_inline void describe_sample(struct piece_sample *sample, __u64 period)
{
    sample->period = period;
    /* A program's context begins with the registers that user space knows. */
    bpf_probe_read_kernel(sample->regs,
                          bpf_core_field_offset(struct bpf_perf_event_data, sample_period),
                          (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

/* Returns 1 to stop. */
static long copy_piece(__u32 step, const struct copy_job *job)
{
    struct copy_progress *copy = job->copy;
    __u64 size = copy->end - copy->at;
    __u64 in_page = PAGE_BYTES - copy->at % PAGE_BYTES;
    if (copy->by_page && size > in_page)
        size = in_page;
    if (size > PIECE_BYTES)
        size = PIECE_BYTES;
    copy->piece.offset = (__u32)(copy->at - copy->piece.sp);
    copy->piece.size = (__u16)size;
    if (bpf_probe_read_user(copy->bytes, (__u32)size, (const void *)copy->at) == 0) {
        __u64 length = sizeof copy->piece + size;
        if (copy->period && copy->at + size == copy->end) {
            describe_sample((struct piece_sample *)(copy->bytes + size), copy->period);
            length += sizeof(struct piece_sample);
        }
        if (bpf_perf_event_output(job->context, &tally_rings, BPF_F_CURRENT_CPU, &copy->piece,
                                  length) != 0)
            return 1;
        copy->piece.number++;
    } else if (size > in_page) {
        copy->by_page = 1;
        return 0;
    } else if (!copy->top_is_known || copy->at + size == copy->end) {
        return 1; /* below a known top, such a page is only an untouched part of a frame */
    }
    copy->at += size;
    return copy->at == copy->end;
}

static __always_inline void copy_goroutine(void *context, struct copy_progress *copy)
{
    struct goroutine_head *head = (void *)copy->bytes;
    __u64 size = goroutine_describe(&copy->g, head);
    /* A page that was never touched cannot be read, and a stack's lowest ones often are such. */
    for (int tries = 0;; tries++) {
        barrier_var(size);
        if (size > GOROUTINE_BYTES || tries > GOROUTINE_BYTES / PAGE_BYTES + 1)
            return;
        if (!read_user(0, head + 1, (__u32)size, head->start))
            break;
        __u64 in_page = PAGE_BYTES - head->start % PAGE_BYTES;
        head->start += in_page;
        size -= in_page;
    }
    copy->piece =
        (struct stack_piece){copy->at, 0, (__u16)(sizeof *head + size), PIECE_OF_GOROUTINE};
    bpf_perf_event_output(context, &tally_rings, BPF_F_CURRENT_CPU, &copy->piece,
                          sizeof copy->piece + sizeof *head + size);
}

static __always_inline const struct copy_settings *read_settings(void)
{
    return bpf_map_lookup_elem(&tally_settings, &(__u32){0});
}

/*
 * `sp` is that of the interrupted code, or negative if that was the kernel. With a `period`, it
 * tries to write the sample too. Returns 1 if the kernel must write it.
 */
static __always_inline int copy_stack(void *context, long sp, __u64 period,
                                      const struct copy_settings *settings)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct copy_progress *copy = bpf_map_lookup_elem(&tally_progress, &(__u32){0});
    if (!task->mm || !copy || __sync_lock_test_and_set(&copy->is_busy, 1))
        return 1;
    if (sp < 0)
        sp = (long)((const struct pt_regs *)bpf_task_pt_regs(task))->sp;
    copy->at = (__u64)sp;
    copy->period = period;
    copy->by_page = 0;
    find_end(copy, task, settings);
    copy_python(context, task, copy->at, settings);
    if (copy->has_left_goroutine)
        copy_goroutine(context, copy);
    copy->piece = (struct stack_piece){(__u64)sp};
    bpf_loop(MOST_STEPS, copy_piece, &(struct copy_job){context, copy}, 0);
    int is_written = period && copy->at == copy->end && copy->piece.number;
    copy->is_busy = 0;
    return !is_written;
}
