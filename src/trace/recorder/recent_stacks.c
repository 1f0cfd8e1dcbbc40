#include "trace/recorder/recent_stacks.h"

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

int recent_stacks_keep(struct recent_stacks *stacks, const struct sample *sample,
                       const struct switch_head *head, struct call_stack stack, uint64_t argument)
{
    size_t index = slot_of(sample->cpu, head->slot);
    if (!vec_reach(&stacks->slots, index | 1))
        return -ENOMEM;
    struct keyed_stack *slot = &stacks->slots.items[index];
    struct keyed_stack *neighbour = &stacks->slots.items[index ^ 1];
    if (neighbour->key == head->key)
        neighbour->key = 0;
    slot->key = slot->frames.len = 0;
    for (size_t i = 0; i < stack.count; i++)
        TRY(vec_push(&slot->frames, stack.frames[i]));
    slot->key = head->key;
    slot->argument = argument;
    slot->pid = (pid_t)sample->pid;
    slot->tid = (pid_t)sample->tid;
    slot->quality = stack.quality;
    return 0;
}

const struct keyed_stack *recent_stacks_find(const struct recent_stacks *stacks, uint32_t cpu,
                                             uint64_t key)
{
    size_t first = slot_of(cpu, key) & ~(size_t)1;
    for (size_t i = first; i < first + 2 && i < stacks->slots.len; i++)
        if (stacks->slots.items[i].key == key)
            return &stacks->slots.items[i];
    return NULL;
}
