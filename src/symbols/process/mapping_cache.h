/* A cache in front of process_find(), for those that ask for each frame. A zeroed struct is empty.
 */
#pragma once

#include "base/hash.h"
#include "symbols/process/process.h"

enum {
    MAPPING_CACHE_BITS = 7,
    MAPPING_CACHE_SHIFT = 18, /* addresses that differ only below this bit share a slot */
};

struct mapping_cache {
    struct cached_mapping {
        uint64_t version; /* of its process */
        uint64_t start, size, offset;
        uint32_t image;
    } slots[1 << MAPPING_CACHE_BITS];
};

struct image_offset {
    uint64_t offset; /* as mapping_offset() gives it; the address itself where nothing is mapped */
    uint32_t image;  /* its index plus one; 0 where nothing is mapped */
};

static inline struct image_offset mapping_cache_find(struct mapping_cache *cache,
                                                     const struct process *process, uint64_t addr)
{
    uint64_t hash = hash_word((addr >> MAPPING_CACHE_SHIFT) + process->version);
    struct cached_mapping *slot = &cache->slots[hash >> (64 - MAPPING_CACHE_BITS)];
    if (UNLIKELY(slot->version != process->version || addr - slot->start >= slot->size)) {
        const struct mapping *found = process_find(process, addr);
        if (!found)
            return (struct image_offset){addr};
        *slot =
            (struct cached_mapping){process->version, found->start, found->end - found->start,
                                    mapping_offset(found, found->start), found->image->index + 1};
    }
    return (struct image_offset){addr - slot->start + slot->offset, slot->image};
}
