#include "trace/recorder/recent_stacks.h"

#include "trace/sources/bpf/piece.h"

struct keyed_stack {
    uint64_t key, argument;
    enum stack_quality quality;
    VEC(struct stack_frame) frames;
};

void recent_stacks_fini(struct recent_stacks *stacks)
{
    vec_each(slot, &stacks->slots)
        vec_fini(&slot->frames);
    vec_fini(&stacks->slots);
}

static size_t slot_of(uint32_t cpu, uint64_t key)
{
    return (size_t)cpu * RECENT_STACKS + key % RECENT_STACKS;
}

int recent_stacks_keep(struct recent_stacks *stacks, uint32_t cpu, uint64_t key,
                       struct call_stack stack, uint64_t argument)
{
    size_t index = slot_of(cpu, key);
    struct keyed_stack *slot = vec_reach(&stacks->slots, index);
    if (!slot)
        return -ENOMEM;
    slot->key = slot->frames.len = 0;
    for (size_t i = 0; i < stack.count; i++)
        TRY(vec_push(&slot->frames, stack.frames[i]));
    slot->key = key;
    slot->argument = argument;
    slot->quality = stack.quality;
    return 0;
}

bool recent_stacks_find(const struct recent_stacks *stacks, uint32_t cpu, uint64_t key,
                        struct call_stack *stack, uint64_t *argument)
{
    size_t index = slot_of(cpu, key);
    if (index >= stacks->slots.len || stacks->slots.items[index].key != key)
        return false;
    const struct keyed_stack *slot = &stacks->slots.items[index];
    *stack = (struct call_stack){slot->frames.items, slot->frames.len, slot->quality};
    *argument = slot->argument;
    return true;
}
