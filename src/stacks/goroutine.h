/*
 * Go runs its scheduler, its collector, C code and signal handlers on other stacks than the
 * goroutine's. A sample taken there also has a copy of the goroutine's stack, so that the unwinder
 * can go on in it. This header must compile for BPF too.
 */
#pragma once

#include <linux/types.h>

enum {
    GOROUTINE_BYTES = 16384 - 64,
};

/* The bytes of the stack from `start` on follow it. */
struct goroutine_head {
    __u64 start;
    __u64 sp, pc, link; /* with which it left its stack, if it did so through the scheduler */
};

/* The first members of the runtime's struct g, which have not moved since Go 1.18. */
struct go_g {
    __u64 low, high;
    __u64 unused[4];
    __u64 m;
    __u64 sp, pc, g, context;
    __u64 link[2]; /* Go 1.25 dropped the word before it, which is otherwise 0 */
};

/* Returns 0 if it has read all the bytes. */
typedef long memory_reader(void *context, void *to, __u32 size, __u64 addr);

/* Reading an address that is not mapped is slow. */
static inline __attribute__((always_inline)) int go_is_pointer(__u64 word)
{
    return word % 8 == 0 && word >> 16 && !(word >> 48);
}

/*
 * `candidate` is where a thread of Go keeps its current g. This returns 0 unless it is one: its
 * struct m must point to a g0 that points back. It gives the goroutine that the thread runs, or
 * else the g0, and returns 2 or 1.
 */
static inline __attribute__((always_inline)) int goroutine_find(memory_reader *read, void *context,
                                                                __u64 candidate, struct go_g *g)
{
    enum {
        M_CURRENT = 23 * 8 /* or, before Go 1.25, the next word */
    };
    __u64 m;
    __u64 g0;
    __u64 current[2];
    if (!go_is_pointer(candidate) ||
        read(context, &m, sizeof m, candidate + __builtin_offsetof(struct go_g, m)) ||
        !go_is_pointer(m) || read(context, &g0, sizeof g0, m) || !go_is_pointer(g0) ||
        read(context, g, sizeof *g, g0) || g->m != m || g->low >= g->high ||
        read(context, current, sizeof current, m + M_CURRENT))
        return 0;
    /* The other word is mstartfn or caughtsig, which is mostly 0. */
    for (int i = 1; i >= 0; i--)
        if (go_is_pointer(current[i]) && !read(context, g, sizeof *g, current[i]) && g->m == m &&
            g->g == current[i])
            return 2;
    return !read(context, g, sizeof *g, g0);
}

/* Fills in the head, and returns how many bytes to copy. The vDSO and signals leave `sp` stale. */
static inline __attribute__((always_inline)) __u64 goroutine_describe(const struct go_g *g,
                                                                      struct goroutine_head *head)
{
    __u64 start = g->high - g->low <= GOROUTINE_BYTES ? g->low : g->high - GOROUTINE_BYTES;
    if (g->sp >= g->low && g->sp < start)
        start = g->sp;
    *head = (struct goroutine_head){start, g->sp, g->pc, g->link[0] ?: g->link[1]};
    return g->high - start <= GOROUTINE_BYTES ? g->high - start : GOROUTINE_BYTES;
}
