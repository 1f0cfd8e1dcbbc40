#include "stacks/native/stack_layout.h"

enum {
    BELOW_SLOT = (SAVED_REGS_WORDS - 1) * sizeof(uint64_t),
    /* A stale return address can survive among unused locals, but seldom this far from the last. */
    MARGIN_BYTES = 1536,
};

/* How many return addresses, from the outermost on, are still in place. */
static size_t count_unchanged(const struct stack_layout *layout, const struct stack_copy *copy)
{
    for (size_t i = 0; i < layout->count; i++) {
        uint64_t offset = layout->returns[i].addr - BELOW_SLOT - copy->start;
        if (offset < copy->size) {
            __builtin_prefetch(copy->bytes + offset);
            __builtin_prefetch(copy->bytes + offset + BELOW_SLOT);
        }
    }
    size_t count = 0;
    for (uint64_t word; count < layout->count; count++)
        if (!stack_copy_load(copy, layout->returns[count].addr, &word) ||
            word != layout->returns[count].value)
            break;
    return count;
}

void stack_layout_trim(const struct stack_layout *layout, struct stack_copy *copy,
                       struct saved_regs *saved)
{
    /* With no top, or on another stack, the difference is huge. */
    copy->size = min_u64(copy->size, layout->top - copy->start) & ~7ULL;
    copy->saved = saved;
    copy->saved_count = 0;
    size_t unchanged = count_unchanged(layout, copy);
    if (!unchanged)
        return;
    uint64_t end = layout->returns[unchanged - 1].addr + MARGIN_BYTES;
    for (size_t i = 0; i < unchanged && layout->returns[i].addr + sizeof end > end; i++) {
        struct saved_regs *regs = &saved[copy->saved_count++];
        regs->addr = layout->returns[i].addr - BELOW_SLOT;
        memcpy(regs->words, copy->bytes + (regs->addr - copy->start), sizeof regs->words);
    }
    if (copy->saved_count)
        copy->size = (end - copy->start) & ~7ULL;
}
