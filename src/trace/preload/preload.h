/*
 * The library that `record --alloc` preloads. It runs inside malloc(), in any thread and after any
 * fork, so it takes no lock, allocates nothing, opens nothing and leaves errno as it was.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "trace/preload/channel.h"

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define COUNT(place) __atomic_fetch_add(&(place), 1, __ATOMIC_SEQ_CST)

struct preload_thread {
    uint64_t left;     /* bytes until the next sample */
    uint64_t interval; /* that `left` was drawn with; 0 before the first draw */
    uint64_t random, draws;
    bool is_inside; /* the allocator, whose calls to itself and to mmap() must not count again */
};

struct preload_code {
    uintptr_t start, size;
};

/* The definitions that the program would use without this library. */
struct next_functions {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    void *(*mmap)(void *, size_t, int, int, int, long);
    int (*munmap)(void *, size_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    struct preload_code allocator, loader;
    bool has_own_malloc;
    bool is_ready;
};

extern __thread struct preload_thread this_thread __attribute__((tls_model("initial-exec")));
extern struct next_functions next;
extern uint32_t block_masks[1 << BLOCK_BUCKET_BITS];
extern bool has_new_code;

INLINE bool range_has(struct preload_code range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* lookup.c */

/* False while the lookup itself is the caller. */
bool next_find(void);
INLINE bool next_is_ready(void)
{
    return !RARELY(!LOAD(next.is_ready)) || next_find();
}
/* Whether the executable, which comes before this library, defines the symbol. */
bool program_defines(const char *name);

/* new.c */

void operators_find(void);

/* blocks.c: the sampled blocks that have not been freed. */

INLINE uint32_t block_bucket(const void *block)
{
    return (uint32_t)((uintptr_t)block * 0x9e3779b97f4a7c15ULL >> (64 - BLOCK_BUCKET_BITS));
}
/* Hides the block, and returns its slot or NO_SLOT. Then either release or restore that slot. */
uint32_t block_take(const void *block);
void block_release(uint32_t slot);
void block_restore(uint32_t slot, const void *block);
void block_sample(const void *block, size_t size, uintptr_t caller);
/* Makes a forked child's samples independent of its parent's. */
void block_forget_draw(void);

INLINE void block_count(const void *block, size_t size, uintptr_t caller)
{
    if (RARELY(!block))
        return;
    if (RARELY(size >= this_thread.left))
        block_sample(block, size, caller);
    else
        this_thread.left -= size;
}

/* Call it before the allocator can give the address to another thread. */
INLINE void block_forget(const void *block)
{
    if (RARELY(LOAD(block_masks[block_bucket(block)])))
        block_release(block_take(block));
}

/* malloc.c */

/* `alignment` may be 0. */
void *allocate_for(size_t size, size_t alignment, uintptr_t caller);

/* send.c */

/* NULL if there is no recording, or none any more. */
struct channel *channel_get(void);
/* `caller` is the return address into the program, for a change that has a stack. */
void channel_send(const struct alloc_change *change, uintptr_t caller);

#pragma GCC visibility pop
