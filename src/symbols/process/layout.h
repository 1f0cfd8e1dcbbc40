/*
 * The mappings of an address space, by address. NULL is the empty layout. A child shares its
 * parent's, and then all but the parts that either changes, so neither costs much in a large one.
 * `held` counts the mappings, and the references to them, that all layouts keep in memory.
 */
#pragma once

#include "symbols/image/image.h"

struct mapping {
    uint64_t start, end, file_off;
    struct image *image;
};

struct layout;

struct layout *layout_share(struct layout *layout);
bool layout_is_shared(const struct layout *layout);
void layout_release(struct layout *layout, size_t *held);

/* The mapping, which is not empty, replaces whatever it overlaps. */
int layout_map(struct layout **layout, struct mapping mapping, size_t *held);
const struct mapping *layout_find(const struct layout *layout, uint64_t addr);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t addr)
{
    return mapping->image->kind == IMAGE_JIT ? addr : addr - mapping->start + mapping->file_off;
}
