/* A sample's frames, from whichever form of stack its recorder kept. */
#include "stacks/native/arch.h"
#include "trace/replay/state.h"

enum {
    USUAL_CHAIN_LIMIT = 127, /* kernel.perf_event_max_stack */
};

/* The chain is in runs that each follow a marker of their context. */
static size_t add_chain(const struct replay *replay, const struct replayed_sample *hit,
                        bool kernel_only, struct stack_frame *frames)
{
    const struct sample *sample = &hit->sample;
    size_t count = 0;
    bool in_kernel = hit->in_kernel;
    bool after_call = false;
    for (size_t i = 0; i < sample->chain_len; i++) {
        uint64_t addr = sample->chain[i];
        if (UNLIKELY(addr >= (uint64_t)PERF_CONTEXT_MAX)) {
            in_kernel = addr == (uint64_t)PERF_CONTEXT_KERNEL;
            after_call = false;
        } else if (in_kernel || !kernel_only) {
            frames[count++] = (struct stack_frame){addr, in_kernel, after_call};
            /* tally has moved each return address into its call already. */
            after_call = !replay->by_tally;
        }
    }
    return count;
}

/* Intel's last branch records, when they are kept as a stack of calls. */
static size_t add_branches(const struct sample *sample, struct stack_frame *frames)
{
    frames[0] = (struct stack_frame){sample->branches[1]};
    for (size_t i = 0; i < sample->branch_count; i++)
        frames[i + 1] = (struct stack_frame){sample->branches[i * BRANCH_WORDS]};
    return sample->branch_count + 1;
}

static void open_image(void *namer, struct image *image)
{
    namer_open(namer, image);
}

static bool can_unwind(struct replay *replay, uint64_t sampled)
{
    const char *arch = reader_feature_text(&replay->reader, FEATURE_ARCH);
    if (*arch && !streq(arch, ARCH_NAME))
        notes_add(&replay->notes,
                  "its copies of stacks are from %.40s, and only tally on such a machine can "
                  "unwind them",
                  arch);
    else if (ARCH_SAMPLED_REGISTERS & ~sampled)
        notes_add(&replay->notes, "its copies of stacks lack registers that unwinding needs");
    else if (!replay->state->walker)
        return (replay->state->walker = walker_new(open_image, replay->namer)) != NULL;
    else
        return true;
    return false;
}

static size_t add_unwound(struct replay *replay, struct replayed_sample *hit, uint64_t sampled,
                          struct stack_frame *frames)
{
    hit->quality = STACK_CUT;
    if (!can_unwind(replay, sampled))
        return 0;
    uint64_t registers[ARCH_REGISTERS];
    struct sample sample = hit->sample;
    size_t kept = 0;
    for (uint64_t rest = sampled; rest; rest &= rest - 1, sample.registers++)
        if (rest & -rest & ARCH_SAMPLED_REGISTERS)
            registers[kept++] = *sample.registers;
    sample.registers = registers;
    size_t count;
    uint64_t *walked = replay->state->walked;
    hit->quality = walk(replay->state->walker, hit->thread, &sample, NULL, 0, walked, &count);
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct stack_frame){walked[i]};
    return count;
}

size_t replay_stack(struct replay *replay, struct replayed_sample *hit,
                    const struct stack_frame **stack)
{
    const struct file_event *event = &replay->reader.events.items[hit->event];
    const struct perf_event_attr *attr = &event->attr.f;
    const struct sample *sample = &hit->sample;
    struct stack_frame *frames = replay->state->frames;
    *stack = frames;
    bool by_copy = sample->registers && attr->sample_type & PERF_SAMPLE_STACK_USER;
    bool by_branches =
        sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    size_t count = add_chain(replay, hit, by_copy || by_branches, frames);
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : USUAL_CHAIN_LIMIT;
    if (by_copy)
        count += add_unwound(replay, hit, attr->sample_regs_user, frames + count);
    else if (by_branches)
        count += add_branches(sample, frames + count);
    else if (!replay->by_tally && count == limit)
        hit->quality = STACK_CUT;
    if (!count && event->role <= ROLE_ON_CPU)
        frames[count++] = (struct stack_frame){sample->ip, hit->in_kernel};
    return count;
}
