/*
 * A process's mappings, sorted by address. NULL is the empty address space. A child shares its
 * parent's, and a change copies only the block that it touches, so forks of large processes are
 * cheap. `held` counts the mappings and block references that all address spaces keep in memory.
 */
#pragma once

#include "symbols/image/image.h"

struct mapping {
    uint64_t start, end, file_off;
    struct image *image;
};

struct address_space;

struct address_space *address_space_share(struct address_space *space);
bool address_space_is_shared(const struct address_space *space);
void address_space_release(struct address_space *space, size_t *held);

/* The mapping, which is not empty, replaces whatever it overlaps. */
int address_space_map(struct address_space **space, struct mapping mapping, size_t *held);
const struct mapping *address_space_find(const struct address_space *space, uint64_t addr);
/* Gives the last mapping that starts at or below the address, and the next. Either may be NULL. */
void address_space_around(const struct address_space *space, uint64_t addr,
                          const struct mapping *near[2]);
/* Sets `last_used` of each image that it maps. */
void address_space_mark_images(const struct address_space *space, uint64_t now);

static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t addr)
{
    return mapping->image->kind == IMAGE_JIT ? addr : addr - mapping->start + mapping->file_off;
}
