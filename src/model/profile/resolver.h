/*
 * Turns a replay's frames and threads into a profile's locations. Caches in front of the symbolizer
 * make sure that each distinct address is named once. One thread at a time.
 */
#pragma once

#include "model/profile/profile.h"
#include "symbols/process/mapping_cache.h"

enum {
    ADDRESS_CACHE_BITS = 16,
    ADDRESS_CACHE_WAYS = 4, /* how many consecutive slots may hold an address */
    SPAN_CACHE_SLOTS = 1 << 14,
    SPAN_BYTES = 64, /* of code, for each slot */
    ROOT_CACHE_SLOTS = 256,
    KERNEL_SPACE = 1, /* see address_space() */
};

/*
 * A frame resolves to a location's index. If inlined calls give it several locations, it resolves
 * to a position in `inline_lists`, with this flag set.
 */
#define INLINE_LIST (1U << 31)

/* Set `profile`, which must be empty, and `replay`. Zero the rest. */
struct location_resolver {
    struct profile *profile;
    struct replay *replay;
    VEC(struct resolved_symbol) symbols;
    VEC(struct mapping_origin) origins; /* one for each of the profile's mappings */
    struct interner symbol_index, origin_index;
    VEC(uint32_t) inline_lists;           /* locations, outermost first; NO_LOCATION ends a list */
    VEC(struct unnamed_location) unnamed; /* those that the recording may still name */
    struct address_slot {
        uint64_t addr;
        uint32_t space; /* 0 marks a free slot */
        uint32_t resolved;
    } addresses[(1 << ADDRESS_CACHE_BITS) + ADDRESS_CACHE_WAYS];
    /* Where a location is a whole function: the function at every SPAN_BYTES of an image. */
    bool has_spans;
    struct mapping_cache mappings;
    struct span_slot {
        uint32_t image; /* as in struct image_offset; 0 marks a free slot */
        uint32_t start, size, resolved;
    } spans[SPAN_CACHE_SLOTS + 1];
    struct root_slot {
        const struct thread *thread;
        char comm[COMM_SIZE];
        int32_t tid, cpu; /* a new thread may have the address of one that was freed */
        uint32_t location;
    } roots[ROOT_CACHE_SLOTS];
};

void resolver_fini(struct location_resolver *resolver);

/* Finds the root location that has the sample's labels. */
int resolve_root(struct location_resolver *resolver, const struct replayed_sample *sampled,
                 uint32_t *location);

/* A number for one state of the address space in which the frame's address has its meaning. */
static inline uint32_t address_space(const struct process *process, const struct stack_frame *frame)
{
    return frame->kind == FRAME_KERNEL ? KERNEL_SPACE
                                       : (uint32_t)process->version + KERNEL_SPACE + 1;
}

static inline size_t address_first_slot(uint64_t addr, uint32_t space)
{
    return hash_word(addr + space) >> (64 - ADDRESS_CACHE_BITS);
}

/*
 * Prefetches for resolve_frame(), so that cache misses overlap. GCC 12 drops the calls of a
 * function that only prefetches, unless it is inlined first.
 */
static inline __attribute__((always_inline)) void
resolver_prefetch(const struct location_resolver *resolver, const struct process *process,
                  const struct stack_frame *frame)
{
    size_t slot = address_first_slot(frame_instruction(frame), address_space(process, frame));
    __builtin_prefetch(&resolver->addresses[slot]);
}

/* The part of resolve_frame() for an address that is not in its first slot. */
int resolve_frame_slowly(struct location_resolver *resolver, const struct process *process,
                         const struct stack_frame *frame, uint32_t *resolved);

static inline int resolve_frame(struct location_resolver *resolver, const struct process *process,
                                const struct stack_frame *frame, uint32_t *resolved)
{
    uint64_t addr = frame_instruction(frame);
    uint32_t space = address_space(process, frame);
    const struct address_slot *slot = &resolver->addresses[address_first_slot(addr, space)];
    if (UNLIKELY(slot->addr != addr || slot->space != space))
        return resolve_frame_slowly(resolver, process, frame, resolved);
    *resolved = slot->resolved;
    return 0;
}

static inline size_t span_slot_of(struct image_offset at)
{
    return (at.offset / SPAN_BYTES + (hash_word(at.image) >> 32)) % SPAN_CACHE_SLOTS;
}

/*
 * The same for a sampled instruction. Those are far more varied than return addresses, but fall in
 * few functions.
 */
static inline int resolve_leaf(struct location_resolver *resolver, const struct process *process,
                               const struct stack_frame *frame, uint32_t *resolved)
{
    if (resolver->has_spans && frame->kind == FRAME_USER) {
        struct image_offset at =
            mapping_cache_find(&resolver->mappings, process, frame_instruction(frame));
        const struct span_slot *span = &resolver->spans[span_slot_of(at)];
        span += at.offset - span->start >= span->size;
        if (LIKELY(at.offset - span->start < span->size && span->image == at.image)) {
            *resolved = span->resolved;
            return 0;
        }
    }
    return resolve_frame(resolver, process, frame, resolved);
}

/*
 * Asks again for the names that were missing. If any has arrived, it returns 1 and an array for
 * profile_replace_locations(). The caller frees the array, even after an error.
 */
int resolver_retry_names(struct location_resolver *resolver, uint32_t **replacements);
/* Gives the mappings their load bias and their build ID, which may come after the samples. */
void resolver_complete_mappings(struct location_resolver *resolver);
struct image *resolver_image(const struct location_resolver *resolver, uint32_t mapping);
