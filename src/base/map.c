#include "base/map.h"

struct map_slot {
    uint64_t key;
    uint32_t value_plus_one; /* 0 marks a free slot */
};

void map_fini(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

static struct map_slot *find_slot(struct map_slot *slots, size_t cap, uint64_t key)
{
    size_t at = (hash_word(key) >> 32) & (cap - 1);
    while (slots[at].value_plus_one && slots[at].key != key)
        at = (at + 1) & (cap - 1);
    return &slots[at];
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->cap ? find_slot(map->slots, map->cap, key)->value_plus_one - 1 : MAP_NONE;
}

static int grow(struct map *map)
{
    size_t cap = map->cap ? map->cap * 2 : 16;
    struct map_slot *slots = calloc(cap, sizeof *slots);
    if (!slots)
        return -ENOMEM;
    for (size_t i = 0; i < map->cap; i++)
        if (map->slots[i].value_plus_one)
            *find_slot(slots, cap, map->slots[i].key) = map->slots[i];
    free(map->slots);
    map->slots = slots;
    map->cap = cap;
    return 0;
}

int map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map->len * 2 >= map->cap)
        TRY(grow(map));
    struct map_slot *slot = find_slot(map->slots, map->cap, key);
    map->len += !slot->value_plus_one;
    *slot = (struct map_slot){key, value + 1};
    return 0;
}
