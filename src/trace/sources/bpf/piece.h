/* What the BPF program and the recorder both know. It must compile for either. */
#pragma once

#include <linux/types.h>

enum {
    PIECE_BYTES = 16384,
    /* A stack whose top is not known is copied this far, unless its region is marked as deep. */
    BOUNDED_COPY_BYTES = 65536,
    REGION_SHIFT = 20,
    REGION_SLOTS = 256,
    RECENT_STACKS = 64, /* of switches, on each CPU */
    LOGGED_REPEATS = 8192,
    SWITCH_FRAMES = 127,
};

/* The raw data of a bpf-output sample: this header, and then `size` bytes of a stack. */
struct stack_piece {
    __u64 sp;
    __u32 offset; /* of the bytes, from the sp; pages that could not be read leave a gap */
    __u16 size;
    __u16 number; /* among the pieces of one copy, from 0 */
};

/*
 * Follows the bytes of a copy's last piece, if that piece stands for the sample itself. The
 * kernel then writes none, which saves about a tenth of the cost.
 */
struct piece_sample {
    __u64 period;
    __u64 regs[34]; /* the start of a struct user_regs_struct */
};

/* The `number` of a piece that comes before a copy, and holds a struct goroutine_head and its
 * bytes. */
#define PIECE_OF_GOROUTINE 0xffe0

/* That of the pieces before those, which hold the entries of stacks/python/walk.h. */
#define PIECE_OF_SNAPSHOT 0xffe1

/* Above any piece's `number`, whose place it has. */
enum switch_kind {
    SWITCH_OF_USER = 0xfff0, /* the pieces of its stack came before it */
    SWITCH_OF_KERNEL,        /* the task has no user stack */
    SWITCH_REPEATS,          /* made from the log, and never in a ring buffer */
};

struct switch_head {
    __u64 key; /* 0 if no later sample can repeat it */
    __u32 frames;
    __u16 slot; /* among the recent stacks: that of the key, or its neighbour */
    __u16 kind;
};

#define CHAIN_OF_KERNEL ((__u64)-128) /* PERF_CONTEXT_KERNEL */

/* The raw data of a bpf-output sample that stands for a switch. */
struct switch_sample {
    struct switch_head head;
    struct piece_sample described;
    __u64 chain[1 + SWITCH_FRAMES]; /* the marker, and then `frames` addresses */
};

/* A switch with the stack of the CPU's latest sample that had this key. */
struct switch_repeat {
    __u64 time, key;
};

/* The program adds at the head, and the source takes from the tail. */
struct repeat_log {
    __u64 head, apart[7], tail, apart_too[7];
    struct switch_repeat repeats[LOGGED_REPEATS];
};

/* The recorder may change these at any time. */
struct copy_settings {
    __u32 most_bytes;
    __u32 every_task;     /* the target is CPUs, and not tasks */
    __u32 writes_samples; /* in user code only one event overflows, and it needs no other field */
    __u32 has_python;     /* some process has loaded it */
    __u8 is_deep[REGION_SLOTS];
};

static inline __u32 region_slot(__u64 sp)
{
    return (sp >> REGION_SHIFT) % REGION_SLOTS;
}
