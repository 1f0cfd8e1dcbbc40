/*
 * Gives equal values one index. The values live in the caller's own array; the interner holds only
 * their hashes and indices. A zeroed struct is empty. One thread at a time.
 *
 *     uint32_t index = interner_find(&by_name, hash_text(name), i, streq(rows[i].name, name));
 *     if (index == INTERNER_NONE)
 *         ... append a row, then interner_add(&by_name, hash_text(name), its index)
 *
 * For a key that fits 64 bits, base/map.h needs no comparison.
 */
#pragma once

#include "base/hash.h"

#define INTERNER_NONE UINT32_MAX

struct interner_slot {
    uint32_t hash;
    uint32_t index_plus_one; /* 0 marks a free slot */
};

struct interner {
    struct interner_slot *slots;
    size_t len, cap;
};

void interner_fini(struct interner *interner);
/* Enters a value that interner_find() did not find. Returns 0 or -ENOMEM. */
int interner_add(struct interner *interner, uint64_t hash, uint32_t index);

static inline uint32_t interner_short_hash(uint64_t hash)
{
    return (uint32_t)(hash_word(hash) >> 32);
}

/* The next index that was entered with this hash, from slot *at on; INTERNER_NONE at the end. */
static inline uint32_t interner_next(const struct interner *interner, uint32_t hash, size_t *at)
{
    while (interner->cap) {
        struct interner_slot slot = interner->slots[(*at)++ & (interner->cap - 1)];
        if (!slot.index_plus_one || slot.hash == hash)
            return slot.index_plus_one - 1;
    }
    return INTERNER_NONE;
}

/* The index for which `is_equal` holds, or INTERNER_NONE. `is_equal` sees it as `candidate`. */
#define interner_find(interner, hash, candidate, is_equal)                    \
    ({                                                                        \
        uint32_t interner_hash = interner_short_hash(hash), candidate;        \
        size_t interner_at = interner_hash;                                   \
        do                                                                    \
            candidate = interner_next(interner, interner_hash, &interner_at); \
        while (candidate != INTERNER_NONE && !(is_equal));                    \
        candidate;                                                            \
    })
