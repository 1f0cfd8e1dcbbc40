/*
 * Chooses the blocks to sample, and remembers them until they are freed. The gaps between sampled
 * bytes are exponential, so a block is taken with the chance 1 - exp(-size / interval), whatever
 * came before it.
 */
#include <time.h>

#include "trace/preload/preload.h"

__thread struct preload_thread this_thread;

/* A bucket's mask says which levels are in use, so most calls of free() read one word. */
uint32_t block_masks[1 << BLOCK_BUCKET_BITS];
static const void *blocks[BLOCK_SLOTS];
static uint64_t samples;

static uint32_t slot_at(uint32_t bucket, int level)
{
    return (uint32_t)level << BLOCK_BUCKET_BITS | bucket;
}

static uint32_t add(const void *block)
{
    uint32_t bucket = block_bucket(block);
    for (uint32_t mask; (mask = LOAD(block_masks[bucket])) != UINT32_MAX;) {
        int level = __builtin_ctz(~mask);
        if (__atomic_fetch_or(&block_masks[bucket], 1U << level, __ATOMIC_SEQ_CST) >> level & 1)
            continue;
        STORE(blocks[slot_at(bucket, level)], block);
        return slot_at(bucket, level);
    }
    return NO_SLOT;
}

uint32_t block_take(const void *block)
{
    uint32_t bucket = block_bucket(block);
    for (uint32_t mask = block ? LOAD(block_masks[bucket]) : 0; mask; mask &= mask - 1) {
        uint32_t slot = slot_at(bucket, __builtin_ctz(mask));
        if (LOAD(blocks[slot]) == block) {
            STORE(blocks[slot], NULL);
            return slot;
        }
    }
    return NO_SLOT;
}

void block_restore(uint32_t slot, const void *block)
{
    if (slot != NO_SLOT)
        STORE(blocks[slot], block);
}

void block_release(uint32_t slot)
{
    if (slot == NO_SLOT)
        return;
    channel_send(&(struct alloc_change){ALLOC_FREE, slot}, 0);
    __atomic_fetch_and(&block_masks[slot % (1 << BLOCK_BUCKET_BITS)],
                       ~(1U << (slot >> BLOCK_BUCKET_BITS)), __ATOMIC_SEQ_CST);
}

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t bits = this_thread.random += 0x9e3779b97f4a7c15ULL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}

/* -log(bits / 2^64), to nine places. The program may not have libm. */
static double exponential(uint64_t bits)
{
    int zeros = __builtin_clzll(bits | 1);
    double fraction = (double)((bits | 1) << zeros >> 11) * 0x1p-53;
    double ratio = (1 - fraction) / (1 + fraction);
    double sum = 0;
    for (int odd = 17; odd > 0; odd -= 2)
        sum = sum * ratio * ratio + 1.0 / odd;
    return zeros * 0.6931471805599453 + 2 * ratio * sum;
}

/* A small program gets a fine interval, and a busy one a cheap one. */
static void draw(const struct channel *channel)
{
    uint64_t doublings = LOAD(samples) / CHANNEL_SAMPLES_PER_DOUBLING;
    doublings = doublings < CHANNEL_DOUBLINGS ? doublings : CHANNEL_DOUBLINGS;
    uint64_t interval = channel->interval ?: (uint64_t)CHANNEL_FIRST_INTERVAL << doublings;
    this_thread.draws++;
    this_thread.interval = interval;
    this_thread.left =
        interval == 1 ? 1 : (uint64_t)(exponential(next_random()) * (double)interval) + 1;
}

void block_forget_draw(void)
{
    this_thread.left = this_thread.interval = 0;
}

static void seed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    this_thread.random = next_random() ^ (uintptr_t)&this_thread;
    this_thread.random = next_random() ^ ((uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec);
}

void block_sample(const void *block, size_t size, uintptr_t caller)
{
    const struct channel *channel = channel_get();
    if (!channel)
        return;
    if (!this_thread.interval) {
        seed();
        draw(channel);
    }
    if (size < this_thread.left) {
        this_thread.left -= size;
        return;
    }
    uint64_t interval = this_thread.interval;
    COUNT(samples);
    draw(channel);
    block_forget(block); /* an allocator's own interface may have freed the last one here */
    channel_send(&(struct alloc_change){ALLOC_BLOCK, add(block), .size = size,
                                        .interval = interval == 1 ? 0 : interval},
                 caller);
}
