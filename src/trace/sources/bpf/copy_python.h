// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The part of the BPF programs that copies a thread's Python frames, ahead of its stack. */
#pragma once

#include "stacks/python/walk.h"
#include "trace/sources/bpf/task.h"

enum {
    PYTHON_PROGRAMS = 4096,
    SNAPSHOT_FULL = 4096, /* a piece is written once it has this many bytes */
};

struct python_progress {
    struct python_walk walk;
    __u32 used;
    struct stack_piece piece;
    char bytes[SNAPSHOT_FULL + sizeof(struct python_entry) + PYTHON_TEXT_BYTES];
};

struct python_job {
    void *context;
    struct python_progress *progress;
};

/* The recorder adds each process that has loaded CPython. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_PROGRAMS);
    __uint(key_size, sizeof(struct python_key));
    __uint(value_size, sizeof(struct python_layout));
} tally_pythons SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct python_progress));
} tally_walk SEC(".maps");

static __always_inline const struct python_layout *find_python(const struct task_struct *task,
                                                               const struct copy_settings *settings)
{
    if (!settings->has_python)
        return 0;
    const struct mm_struct *mm = task->mm;
    struct python_key key = {mm->start_code, mm->end_code, mm->start_stack};
    return bpf_map_lookup_elem(&tally_pythons, &key);
}

/* Returns 1 to stop. */
static long copy_python_step(__u32 step, const struct python_job *job)
{
    struct python_progress *own = job->progress;
    __u32 size = python_step(read_user, 0, &own->walk,
                             (void *)(own->bytes + (own->used & (SNAPSHOT_FULL - 8))));
    /* Values that come from memory again let the verifier join the paths. */
    *(volatile __u32 *)&own->used += size;
    __u64 used = *(volatile __u32 *)&own->used;
    int is_done = *(volatile __u32 *)&own->walk.stage == PYTHON_IS_DONE;
    if (used < SNAPSHOT_FULL && !is_done)
        return 0;
    own->piece.size = (__u16)used;
    barrier_var(used);
    if (used > sizeof own->bytes ||
        bpf_perf_event_output(job->context, &tally_rings, BPF_F_CURRENT_CPU, &own->piece,
                              sizeof own->piece + used))
        return 1;
    own->piece.offset += (__u32)used;
    own->used = 0;
    return is_done;
}

static __always_inline void copy_python(void *context, const struct task_struct *task, __u64 sp,
                                        const struct copy_settings *settings)
{
    const struct python_layout *layout = find_python(task, settings);
    struct python_progress *own = layout ? bpf_map_lookup_elem(&tally_walk, &(__u32){0}) : 0;
    if (!own)
        return;
    bpf_probe_read_kernel(&own->walk.layout, sizeof *layout, layout);
    python_walk_begin(&own->walk, thread_pointer(task), bpf_get_current_pid_tgid() >> 32,
                      task->mm->start_stack, bpf_ktime_get_ns());
    own->used = 0;
    own->piece = (struct stack_piece){sp, .number = PIECE_OF_SNAPSHOT};
    bpf_loop(PYTHON_MOST_STEPS, copy_python_step, &(struct python_job){context, own}, 0);
}
