/*
 * A load is filed by its class of size, and by its start in units of that class's largest size. So
 * only two buckets of each class can hold an address.
 */
#include "symbols/image/code_history.h"

#include "base/bounds.h"

enum {
    SMALLEST_CLASS_BITS = 10,
    CLASS_STEP_BITS = 4,
    CLASS_KEY_BITS = 3,
};

struct load_bucket {
    VEC(struct code_load) loads;
    bool unsorted;
};

struct load_search {
    uint64_t addr, time, until;
    struct code_load *latest, *first;
    size_t steps;
};

void code_history_fini(struct code_history *history)
{
    vec_each(bucket, &history->buckets)
        vec_fini(&bucket->loads);
    vec_fini(&history->buckets);
    map_fini(&history->by_place);
    *history = (struct code_history){0};
}

static uint64_t unit_of(unsigned class)
{
    return 1ULL << (SMALLEST_CLASS_BITS + class * CLASS_STEP_BITS);
}

static uint64_t place_of(uint64_t addr, unsigned class)
{
    return addr / unit_of(class) << CLASS_KEY_BITS | class;
}

static int compare_loads(const void *left, const void *right)
{
    const struct code_load *a = left;
    const struct code_load *b = right;
    return a->since != b->since ? COMPARE(a->since, b->since) : COMPARE(a->order, b->order);
}

int code_history_add(struct code_history *history, struct code_load load)
{
    unsigned class = 0;
    while (load.size > unit_of(class))
        class ++;
    uint64_t place = place_of(load.start, class);
    uint32_t index = map_get(&history->by_place, place);
    if (index == MAP_NONE) {
        index = (uint32_t)history->buckets.len;
        TRY(vec_push(&history->buckets, (struct load_bucket){0}));
        TRY(map_put(&history->by_place, place, index));
    }
    struct load_bucket *bucket = &history->buckets.items[index];
    bucket->unsorted |= bucket->loads.len && compare_loads(vec_last(&bucket->loads), &load) > 0;
    history->classes |= 1U << class;
    history->count++;
    return vec_push(&bucket->loads, load);
}

static bool holds(const struct code_load *load, uint64_t addr)
{
    return addr >= load->start && addr - load->start < load->size;
}

static void search_back(struct load_search *search, struct code_load *loads, size_t count)
{
    while (count-- && search->steps++ < LIMIT_JIT_SEARCH) {
        if (search->latest && compare_loads(&loads[count], search->latest) < 0)
            return;
        if (holds(&loads[count], search->addr))
            search->latest = &loads[count];
    }
}

static void search_on(struct load_search *search, struct code_load *loads, size_t count)
{
    for (size_t i = 0; i < count && search->steps++ < LIMIT_JIT_SEARCH; i++) {
        const struct code_load *first = search->first;
        if (first && loads[i].since > first->since)
            return;
        if (holds(&loads[i], search->addr) &&
            (!first || loads[i].since < first->since || loads[i].order > first->order))
            search->first = &loads[i];
    }
}

static void search_bucket(struct load_search *search, struct load_bucket *bucket, bool looks_back)
{
    if (bucket->unsorted)
        vec_sort(&bucket->loads, compare_loads);
    bucket->unsorted = false;
    size_t past = vec_count_up_to(&bucket->loads, since, search->time);
    if (past < bucket->loads.len)
        search->until = min_u64(search->until, bucket->loads.items[past].since);
    if (looks_back)
        search_back(search, bucket->loads.items, past);
    else
        search_on(search, bucket->loads.items + past, bucket->loads.len - past);
}

static void search_buckets(struct load_search *search, struct code_history *history,
                           bool looks_back)
{
    for (unsigned rest = history->classes; rest; rest &= rest - 1) {
        unsigned class = (unsigned)__builtin_ctz(rest);
        const uint64_t starts[] = {search->addr, search->addr - unit_of(class)};
        array_each(start, starts) {
            uint32_t index = map_get(&history->by_place, place_of(*start, class));
            if (index != MAP_NONE)
                search_bucket(search, &history->buckets.items[index], looks_back);
        }
    }
}

struct code_load *code_history_find(struct code_history *history, uint64_t addr, uint64_t time,
                                    uint64_t *until)
{
    struct load_search search = {addr, time, *until};
    search_buckets(&search, history, true);
    if (!search.latest)
        search_buckets(&search, history, false);
    *until = search.until;
    return search.steps > LIMIT_JIT_SEARCH ? NULL : search.latest ?: search.first;
}
