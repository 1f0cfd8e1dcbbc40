#include "stacks/native/outline.h"

enum {
    BELOW_SLOT = (ISLAND_WORDS - 1) * sizeof(uint64_t),
    /* A return address can outlive its frame among another's unused locals, but seldom a long run.
     */
    MARGIN_BYTES = 1536,
};

/* How many marks, from the outermost on, are still there. */
static size_t count_standing(const struct outline *outline, const struct stack_copy *copy)
{
    for (size_t i = 0; i < outline->count; i++) {
        uint64_t offset = outline->marks[i].slot - BELOW_SLOT - copy->start;
        if (offset < copy->size) {
            __builtin_prefetch(copy->bytes + offset);
            __builtin_prefetch(copy->bytes + offset + BELOW_SLOT);
        }
    }
    size_t count = 0;
    for (uint64_t word; count < outline->count; count++)
        if (!stack_copy_load(copy, outline->marks[count].slot, &word) ||
            word != outline->marks[count].word)
            break;
    return count;
}

void outline_thin(const struct outline *outline, struct stack_copy *copy, struct island *islands)
{
    /* With no top, or on another stack, the difference is huge. */
    copy->size = min_u64(copy->size, outline->top - copy->start) & ~7ULL;
    copy->islands = islands;
    copy->island_count = 0;
    size_t standing = count_standing(outline, copy);
    if (!standing)
        return;
    uint64_t end = outline->marks[standing - 1].slot + MARGIN_BYTES;
    for (size_t i = 0; i < standing && outline->marks[i].slot + sizeof end > end; i++) {
        struct island *island = &islands[copy->island_count++];
        island->addr = outline->marks[i].slot - BELOW_SLOT;
        memcpy(island->words, copy->bytes + (island->addr - copy->start), sizeof island->words);
    }
    if (copy->island_count)
        copy->size = (end - copy->start) & ~7ULL;
}
