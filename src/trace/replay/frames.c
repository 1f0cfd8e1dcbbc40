/* A sample's frames, from whichever form of stack its recorder kept. */
#include "stacks/native/arch.h"
#include "symbols/image/binary.h"
#include "trace/replay/internal.h"

enum {
    USUAL_CHAIN_LIMIT = 127, /* kernel.perf_event_max_stack */
};

static enum frame_kind kind_of(bool in_kernel)
{
    return in_kernel ? FRAME_KERNEL : FRAME_USER;
}

/* A chain is a series of runs, each of which follows a PERF_CONTEXT_* marker. */
static size_t add_chain(const struct replay *replay, const struct replayed_sample *sampled,
                        bool kernel_only, size_t most, struct stack_frame *frames)
{
    const struct sample *sample = &sampled->sample;
    bool has_returns = !replay->reader.dialect.has_exact_chains;
    size_t count = 0;
    enum frame_kind kind = kind_of(sampled->in_kernel);
    bool is_return = false;
    for (size_t i = 0; i < sample->chain_len && count < most; i++) {
        uint64_t addr = sample->chain[i];
        if (UNLIKELY(addr >= (uint64_t)PERF_CONTEXT_MAX)) {
            kind = kind_of(addr == (uint64_t)PERF_CONTEXT_KERNEL);
            is_return = false;
        } else if (kind == FRAME_KERNEL || !kernel_only) {
            frames[count++] = (struct stack_frame){addr, 0, kind, is_return};
            is_return = has_returns;
        }
    }
    return count;
}

/* Intel's last branch records, in the mode in which they hold the call stack. */
static size_t add_branches(const struct sample *sample, struct stack_frame *frames)
{
    frames[0] = (struct stack_frame){sample->branches[1]};
    for (size_t i = 0; i < sample->branch_count; i++)
        frames[i + 1] = (struct stack_frame){sample->branches[i * BRANCH_WORDS]};
    return sample->branch_count + 1;
}

static void open_image(void *context, struct image *image)
{
    struct replay *replay = context;
    symbolizer_open(replay->symbolizer, image);
    if (binary_load_names(image) < 0)
        replay->state->failure = ENOMEM;
}

static bool can_unwind(struct replay *replay, uint64_t mask)
{
    const char *arch = reader_feature_text(&replay->reader, FEATURE_ARCH);
    if (*arch && !streq(arch, ARCH_NAME))
        notes_add(&replay->notes,
                  "its copies of stacks are from %.40s, and only tally on such a machine can "
                  "unwind them",
                  arch);
    else if (ARCH_SAMPLED_REGISTERS & ~mask)
        notes_add(&replay->notes, "its copies of stacks lack registers that unwinding needs");
    else if (replay->state->unwinder ||
             (replay->state->unwinder = unwinder_new(open_image, replay)))
        return true;
    else
        replay->state->failure = ENOMEM;
    return false;
}

static bool is_precise_user(const struct replayed_sample *sampled)
{
    return sampled->misc & PERF_RECORD_MISC_EXACT_IP && sampled->sample.ip &&
           (sampled->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

static size_t add_unwound(struct replay *replay, struct replayed_sample *sampled, uint64_t mask,
                          struct stack_frame *frames)
{
    sampled->quality = STACK_CUT;
    if (!can_unwind(replay, mask))
        return 0;
    uint64_t registers[ARCH_REGISTERS];
    struct sample sample = sampled->sample;
    size_t kept = 0;
    for (uint64_t rest = mask; rest; rest &= rest - 1, sample.registers++)
        if (rest & -rest & ARCH_SAMPLED_REGISTERS)
            registers[kept++] = *sample.registers;
    sample.registers = registers;
    size_t count;
    sampled->quality = (is_precise_user(sampled) ? unwind_precise : unwind)(
        replay->state->unwinder, sampled->thread, &sample, NULL, 0, frames, &count);
    return count;
}

static struct stack_frame sampled_instruction(const struct replayed_sample *sampled)
{
    return (struct stack_frame){sampled->sample.ip, .kind = kind_of(sampled->in_kernel)};
}

size_t replay_chain(struct replay *replay, struct replayed_sample *sampled,
                    const struct stack_frame **frames)
{
    const struct file_event *event = &replay->reader.events.items[sampled->event];
    const struct perf_event_attr *attr = &event->attr.f;
    const struct sample *sample = &sampled->sample;
    struct stack_frame *chain = replay->state->frames + 1;
    *frames = chain;
    bool by_copy = sample->registers && attr->sample_type & PERF_SAMPLE_STACK_USER;
    bool by_branches =
        sample->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    size_t count = add_chain(replay, sampled, by_copy || by_branches, SIZE_MAX, chain);
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : USUAL_CHAIN_LIMIT;
    if (by_copy && is_precise_user(sampled))
        count = 0; /* the thread entered the kernel only after the event */
    if (by_copy)
        count += add_unwound(replay, sampled, attr->sample_regs_user, chain + count);
    else if (by_branches)
        count += add_branches(sample, chain + count);
    else if (count == limit && !replay->reader.dialect.has_stack_quality)
        sampled->quality = STACK_CUT;
    if (!count && event->role <= ROLE_ON_CPU)
        chain[count++] = sampled_instruction(sampled);
    return count;
}

/* The kernel takes a chain at the interrupt, which is later than a precise event's own address. */
static inline bool ip_is_better(const struct replay *replay, const struct replayed_sample *sampled)
{
    const struct file_event *event = &replay->reader.events.items[sampled->event];
    bool is_precise = sampled->misc & PERF_RECORD_MISC_EXACT_IP ||
                      (event->attr.f.precise_ip && event->role == ROLE_PLAIN);
    return (is_precise || !replay->reader.dialect.has_exact_chains) &&
           event->attr.f.sample_type & PERF_SAMPLE_IP;
}

static size_t whole_stack(struct replay *replay, struct replayed_sample *sampled,
                          const struct stack_frame **frames)
{
    size_t count = replay_chain(replay, sampled, frames);
    if (!count || !ip_is_better(replay, sampled))
        return count;
    /* The sampled instruction replaces the chain's first frame, or precedes one of another kind. */
    struct stack_frame leaf = sampled_instruction(sampled);
    size_t later = 0;
    while (is_precise_user(sampled) && later < count && (*frames)[later].kind == FRAME_KERNEL)
        later++;
    count -= later;
    if (count && leaf.kind == FRAME_USER && is_runtime_address((*frames)[later].addr)) {
        *frames += later;
        return count;
    }
    bool replaces = count && (*frames)[later].kind == leaf.kind;
    struct stack_frame *first = replay->state->frames + later + replaces;
    leaf.sp = replaces ? first->sp : 0;
    *first = leaf;
    *frames = first;
    return count + !replaces;
}

size_t replay_stack(struct replay *replay, struct replayed_sample *sampled,
                    const struct stack_frame **frames)
{
    struct replay_state *state = replay->state;
    size_t count = whole_stack(replay, sampled, frames);
    if (LIKELY(!state->roles) || replay->options->shows_plumbing)
        return count;
    return plumbing_fold(replay, sampled, state->frames + (*frames - state->frames), count);
}

struct stack_frame replay_leaf(struct replay *replay, const struct replayed_sample *sampled)
{
    if (UNLIKELY(replay->state->roles)) {
        struct replayed_sample copy = *sampled;
        const struct stack_frame *frames;
        if (replay_stack(replay, &copy, &frames))
            return frames[0];
    } else if (!ip_is_better(replay, sampled)) {
        struct stack_frame first;
        if (add_chain(replay, sampled, false, 1, &first))
            return first;
    }
    return sampled_instruction(sampled);
}
