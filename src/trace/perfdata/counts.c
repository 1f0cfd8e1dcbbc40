#include "trace/perfdata/counts.h"

void count_round_fini(struct count_round *round)
{
    vec_fini(&round->events);
    vec_fini(&round->threads);
    vec_fini(&round->counts);
    map_fini(&round->count_index);
}

struct stored_count *count_round_find(struct count_round *round, uint32_t event, int cpu,
                                      uint32_t thread)
{
    uint64_t key = (uint64_t)event << 32 | (uint64_t)(uint16_t)cpu << 16 | thread;
    uint32_t index = map_get(&round->count_index, key);
    if (index != MAP_NONE)
        return &round->counts.items[index];
    if (vec_push(&round->counts, (struct stored_count){event, thread, cpu}) < 0 ||
        map_put(&round->count_index, key, (uint32_t)round->counts.len - 1) < 0)
        return NULL;
    return vec_last(&round->counts);
}
