/* A hash map from 64-bit keys to 32-bit indices. A zeroed struct is empty. One thread at a time. */
#pragma once

#include "base/hash.h"

#define MAP_NONE UINT32_MAX

struct map {
    struct map_slot *slots;
    size_t len, cap;
};

void map_fini(struct map *map);
/* The value stored under key, or MAP_NONE. */
uint32_t map_get(const struct map *map, uint64_t key);
/* Stores or replaces; returns 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, uint32_t value);
