// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Runs when a thread leaves its CPU, with --wall, and writes the sample itself. A thread that
 * switches very often mostly does so with the stack that it had a moment ago. The program checks
 * that, and then only logs the key of the earlier sample: no copy, no walk of the kernel's stack,
 * and no record. That path calls few functions, since with mitigations each return is slow.
 */
#include "trace/sources/bpf/copy_stack.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___x86 {
    unsigned long ax, bx, di, bp;
};

struct pt_regs___arm64 {
    __u64 regs[31];
};
#pragma clang attribute pop

enum {
    SHALLOW_BYTES = 4096, /* of a user stack that is compared */
    BLOCK_WORDS = 8,
    KERNEL_WORDS = 256, /* that are searched for return addresses */
    KNOWN_RETURNS = 32,
    KEY_LIFE_SHIFT = 24, /* a key lasts up to 17 ms, so a lost sample costs few others */
};

/* Without the signature that pointer authentication puts in the top bits. */
#define ADDRESS_BITS(word) ((word) << 16)

struct recent_stack {
    __u64 key, time;
    __u32 count;
    __u8 places[KNOWN_RETURNS]; /* of the kernel's return addresses, in words from its sp */
    __u64 returns[KNOWN_RETURNS];
};

struct switch_state {
    struct recent_stack recent[RECENT_STACKS];
    __u32 found, wanted;
    __u64 words[SHALLOW_BYTES / sizeof(__u64)];
    struct switch_sample sample;
};

struct switch_job {
    struct switch_state *state;
    struct recent_stack *recent;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct switch_state));
} tally_switches SEC(".maps");

/* One for each CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct repeat_log));
} tally_rings_log SEC(".maps");

static __always_inline __u64 mix(__u64 key, __u64 word)
{
    key = (key ^ word) * 0x9e3779b97f4a7c15ULL;
    return key ^ key >> 32;
}

/* No code is in the lowest 64 KiB, so such words are left out. Most are counters. */
static __always_inline __u64 hash_block(const __u64 *words)
{
    __u64 sum = 0;
#pragma unroll
    for (__u32 i = 0; i < BLOCK_WORDS; i++) {
        __s64 is_large = -(__s64)(words[i] >> 16);
        barrier_var(is_large); /* a branch here would be slow to run and to verify */
        sum += (words[i] & (__u64)(is_large >> 63)) * (mix(1, i << 8) >> 33 | 1);
    }
    return sum;
}

static __always_inline __u64 pc_of(const struct pt_regs *regs)
{
    if (!bpf_core_field_exists(regs->ip))
        return regs->pc;
    __u64 pc = regs->ip;
    barrier_var(pc); /* the verifier refuses one load from either of two offsets */
    return pc;
}

/* Those that an unwinder starts from, and the argument of the system call. */
static __always_inline __u64 hash_registers(const struct pt_regs *regs, __u64 key)
{
    key = mix(mix(key, regs->sp), pc_of(regs));
    if (!bpf_core_field_exists(regs->ip)) {
        const struct pt_regs___arm64 *arm = (const void *)regs;
        return mix(mix(mix(key, arm->regs[0]), arm->regs[29]), arm->regs[30]);
    }
    const struct pt_regs___x86 *x86 = (const void *)regs;
    __u64 fp = x86->bp;
    __u64 first = x86->di;
    __u64 compat_first = x86->bx;
    barrier_var(first);
    barrier_var(compat_first);
    key = mix(key, regs->sp >> 32 ? first : mix(first, compat_first));
    return mix(mix(key, x86->ax), fp - regs->sp <= SHALLOW_BYTES ? fp : 0);
}

/* Covers every word that could be a return address of the user stack. 0 if that is too deep. */
static __always_inline __u64 find_key(struct switch_state *state, struct copy_progress *copy,
                                      const struct pt_regs *regs,
                                      const struct copy_settings *settings, __u64 time)
{
    enum {
        BLOCK_BYTES = BLOCK_WORDS * sizeof(__u64)
    };
    copy->at = regs->sp;
    find_end(copy, bpf_get_current_task_btf(), settings);
    __u64 size = (copy->end - copy->at + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    barrier_var(size);
    if (!copy->top_is_known || copy->has_left_goroutine || size > SHALLOW_BYTES ||
        bpf_probe_read_user(state->words, (__u32)size, (const void *)copy->at) != 0)
        return 0;
    __u64 key =
        hash_registers(regs, mix(bpf_get_current_pid_tgid(), mix(0, time >> KEY_LIFE_SHIFT)));
    /* The verifier of Linux 6.1 needs the constant bound, and that of 7.3 the mask. */
#pragma nounroll
    for (__u64 at = 0; at < SHALLOW_BYTES; at += BLOCK_BYTES) {
        __u64 offset = at;
        barrier_var(offset);
        barrier_var(size);
        if (offset >= size)
            break;
        offset &= SHALLOW_BYTES - BLOCK_BYTES;
        key = mix(key, hash_block((const __u64 *)((const char *)state->words + offset)));
    }
    return key;
}

/* A key has two slots. This gives the one that has it, or else the older. */
static __always_inline __u32 find_slot(const struct switch_state *state, __u64 key)
{
    __u32 slot = key % RECENT_STACKS;
    const struct recent_stack *first = &state->recent[slot];
    const struct recent_stack *second = &state->recent[slot ^ 1];
    return slot ^ (first->key != key && (second->key == key || second->time < first->time));
}

/* The kernel's stack starts at a random offset and has stale words, so it cannot be hashed. */
static __always_inline int has_same_returns(const struct switch_job *job, __u64 kernel_sp)
{
    const struct recent_stack *recent = job->recent;
    __u64 *words = job->state->words;
    __u32 count = recent->count;
    __u32 used = recent->places[(count - 1) % KNOWN_RETURNS] + 1U;
    if (bpf_probe_read_kernel(words, used * sizeof *words, (const void *)kernel_sp))
        return 0;
    __u64 difference = 0;
#pragma nounroll
    for (__u64 i = 0; i < KNOWN_RETURNS && i < count; i++)
        difference |= ADDRESS_BITS(words[recent->places[i]]) ^ recent->returns[i];
    return !difference;
}

/* False if the log is full. */
static __always_inline int log_repeat(struct switch_repeat repeat)
{
    struct repeat_log *log =
        bpf_map_lookup_elem(&tally_rings_log, &(__u32){bpf_get_smp_processor_id()});
    if (!log)
        return 0;
    __u64 head = log->head;
    if (head - *(volatile __u64 *)&log->tail >= LOGGED_REPEATS)
        return 0;
    log->repeats[head % LOGGED_REPEATS] = repeat;
    /* A full barrier, which pairs with the reader's load of the head. */
    __sync_lock_test_and_set(&log->head, head + 1);
    return 1;
}

static long find_return(__u32 place, const struct switch_job *job)
{
    struct switch_state *state = job->state;
    __u32 index = state->found % KNOWN_RETURNS;
    __u64 wanted = ADDRESS_BITS(state->sample.chain[2 + index]); /* after the marker and the pc */
    if (ADDRESS_BITS(state->words[place % KERNEL_WORDS]) != wanted)
        return 0;
    job->recent->places[index] = (__u8)place;
    job->recent->returns[index] = wanted;
    return ++state->found == state->wanted;
}

/* The outermost frames, which enter the kernel, may lie beyond the random offset. */
static __always_inline void remember(struct switch_job *job, __u64 kernel_sp, __u64 frames)
{
    enum {
        ENTRY_FRAMES = 1
    };
    struct switch_state *state = job->state;
    state->found = 0;
    state->wanted = (__u32)frames - 1 - ENTRY_FRAMES;
    /* By way of memory, since the verifier allows no such arithmetic on a pointer. */
    *(volatile __u64 *)state->words = (__u64)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 size = *(volatile __u64 *)state->words - kernel_sp;
    if (size > KERNEL_WORDS * sizeof(__u64))
        size = KERNEL_WORDS * sizeof(__u64);
    barrier_var(size);
    if (state->wanted - 1 >= KNOWN_RETURNS || size > KERNEL_WORDS * sizeof(__u64) ||
        bpf_probe_read_kernel(state->words, (__u32)size, (const void *)kernel_sp) != 0)
        return;
    bpf_loop((__u32)size / sizeof(__u64), find_return, job, 0);
    job->recent->count = state->found;
    job->recent->key = state->found == state->wanted ? state->sample.head.key : 0;
}

/* Returns 1 only if the ring buffer is full, so that the kernel counts the sample as lost. */
SEC("perf_event")
int tally_switch(struct pt_regs *context)
{
    const struct copy_settings *settings = read_settings();
    struct switch_state *state = bpf_map_lookup_elem(&tally_switches, &(__u32){0});
    struct copy_progress *copy = bpf_map_lookup_elem(&tally_progress, &(__u32){0});
    if (!settings || !state || !copy)
        return 1;
    struct task_struct *task = bpf_get_current_task_btf();
    const struct pt_regs *regs = (const void *)bpf_task_pt_regs(task);
    __u64 kernel_sp = context->sp;
    struct switch_sample *sample = &state->sample;
    /* The workers of io_uring have an address space, but never run in it. */
    int is_user = task->mm && pc_of(regs);
    __u64 time = bpf_ktime_get_ns();
    /* The machine's stack does not tell one Python function from another. */
    __u64 key =
        is_user && !find_python(task, settings) ? find_key(state, copy, regs, settings, time) : 0;
    __u32 slot = find_slot(state, key);
    barrier_var(slot);
    struct switch_job job = {state, &state->recent[slot % RECENT_STACKS]};
    if (key && job.recent->key == key && has_same_returns(&job, kernel_sp) &&
        log_repeat((struct switch_repeat){time, key}))
        return 0;

    if (key) {
        job.recent->key = 0;
        job.recent->time = time;
    }
    sample->head = (struct switch_head){key, .slot = (__u16)slot,
                                        .kind = is_user ? SWITCH_OF_USER : SWITCH_OF_KERNEL};
    copy_stack(context, -1, 0, settings);
    describe_sample(&sample->described, 1);
    long size = bpf_get_stack(context, &sample->chain[1], sizeof sample->chain - sizeof(__u64), 0);
    if (size < 0)
        size = 0;
    barrier_var(size);
    if ((__u64)size > sizeof sample->chain - sizeof(__u64))
        return 1;
    sample->chain[0] = CHAIN_OF_KERNEL;
    sample->head.frames = (__u32)size / sizeof(__u64);
    if (bpf_perf_event_output(context, &tally_rings, BPF_F_CURRENT_CPU, sample,
                              __builtin_offsetof(struct switch_sample, chain[1]) + (__u64)size))
        return 1;
    if (key && copy->at == copy->end)
        remember(&job, kernel_sp, sample->head.frames);
    return 0;
}
