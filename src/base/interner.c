#include "base/interner.h"

void interner_fini(struct interner *interner)
{
    free(interner->slots);
    *interner = (struct interner){0};
}

static void insert(struct interner_slot *slots, size_t cap, struct interner_slot slot)
{
    size_t at = slot.hash & (cap - 1);
    while (slots[at].index_plus_one)
        at = (at + 1) & (cap - 1);
    slots[at] = slot;
}

static int grow(struct interner *interner)
{
    size_t cap = interner->cap ? interner->cap * 2 : 16;
    struct interner_slot *slots = calloc(cap, sizeof *slots);
    if (!slots)
        return -ENOMEM;
    for (size_t i = 0; i < interner->cap; i++)
        if (interner->slots[i].index_plus_one)
            insert(slots, cap, interner->slots[i]);
    free(interner->slots);
    interner->slots = slots;
    interner->cap = cap;
    return 0;
}

int interner_add(struct interner *interner, uint64_t hash, uint32_t index)
{
    if (interner->len * 2 >= interner->cap)
        TRY(grow(interner));
    insert(interner->slots, interner->cap,
           (struct interner_slot){interner_short_hash(hash), index + 1});
    interner->len++;
    return 0;
}
