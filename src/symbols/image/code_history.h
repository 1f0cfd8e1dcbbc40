/*
 * Which generated code was at an address at a time. Later code hides what it overlaps. A zeroed
 * struct is empty; it does not own the names.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct code_load {
    uint64_t start, since;
    const char *name; /* NULL if the code has moved away */
    uint32_t size;
    uint32_t order;     /* of loads with one time, the highest is the latest */
    uint32_t stored_in; /* the latest part of a recording that has it, from 1 */
};

struct code_history {
    VEC(struct load_bucket) buckets;
    struct map by_place;
    unsigned classes; /* a bit for each class of size that it has */
    size_t count;
};

void code_history_fini(struct code_history *history);
int code_history_add(struct code_history *history, struct code_load load);
/*
 * The latest load of the address up to that time. If there is none it gives the first, since a
 * runtime may name code after running it. The answer holds at least until *until, which the call
 * only lowers. The pointer lasts until the next addition.
 */
struct code_load *code_history_find(struct code_history *history, uint64_t addr, uint64_t time,
                                    uint64_t *until);
