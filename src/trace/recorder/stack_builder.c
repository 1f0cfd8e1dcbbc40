#include "trace/recorder/stack_builder.h"

#include "stacks/native/arch.h"
#include "symbols/image/binary.h"
#include "sys/privilege.h"

struct thread_unwinding {
    bool in_exec;         /* it has not yet been seen to run its new program */
    bool needs_full_copy; /* a trimmed copy of its stack once lacked what was needed */
};

/* Code with no unwind table is read function by function. */
static void load_names(void *context, struct image *image)
{
    struct stack_builder *builder = context;
    int rc = binary_load_names(image);
    builder->failure = rc < 0 ? -rc : builder->failure;
}

int stack_builder_init(struct stack_builder *builder, struct record_queue *queue,
                       struct runtimes *runtimes, bool unwinds)
{
    *builder = (struct stack_builder){queue, runtimes};
    int rc = sysctl_read("perf_event_max_stack", &builder->chain_limit);
    if (error_is_shortage(-rc))
        return rc;
    if (rc < 0)
        builder->chain_limit = PERF_MAX_STACK_DEPTH;
    builder->unwinder = unwinds ? unwinder_new(load_names, builder) : NULL;
    if (builder->unwinder)
        unwinder_read_processes(builder->unwinder);
    builder->frames = calloc(LIMIT_KERNEL_FRAMES + LIMIT_FRAMES, sizeof *builder->frames);
    return builder->frames && (builder->unwinder || !unwinds) ? 0 : -ENOMEM;
}

void stack_builder_fini(struct stack_builder *builder)
{
    unwinder_free(builder->unwinder);
    free(builder->frames);
    vec_fini(&builder->threads);
}

void stack_builder_see_mapping(struct stack_builder *builder, const struct sideband *change)
{
    if (builder->unwinder && sideband_is_mapping(change) && change->start <= UINT32_MAX &&
        image_kind_of(change->file.path) == IMAGE_VDSO)
        unwinder_read_vdso(builder->unwinder, change->pid, change->start, change->size,
                           &builder->failure);
}

int stack_builder_forget(struct stack_builder *builder, const struct thread *thread, bool is_exec)
{
    queue_set_layout(builder->queue, (uint32_t)thread->tid, NULL);
    struct thread_unwinding *state = vec_reach(&builder->threads, thread->index);
    if (state)
        *state = (struct thread_unwinding){.in_exec = is_exec};
    return state ? 0 : -ENOMEM;
}

/* The chain that the kernel took, with each return address moved back into its call. */
static struct call_stack copy_chain(struct stack_builder *builder, const struct sample *sample)
{
    bool kernel_only = builder->unwinder && sample->register_abi;
    size_t len = min_u64(sample->chain_len, LIMIT_KERNEL_FRAMES);
    size_t count = 0;
    enum frame_kind kind = FRAME_USER;
    bool is_return = false;
    for (size_t i = 0; i < len; i++) {
        uint64_t addr = sample->chain[i];
        bool is_marker = addr >= (uint64_t)PERF_CONTEXT_MAX;
        if (is_marker)
            kind = addr == (uint64_t)PERF_CONTEXT_KERNEL ? FRAME_KERNEL : FRAME_USER;
        else if (kind == FRAME_KERNEL || !kernel_only)
            builder->frames[count++] =
                (struct stack_frame){addr - (is_return && addr), .kind = kind};
        is_return = !is_marker;
    }
    bool cut = len < sample->chain_len || (count && (int64_t)count >= builder->chain_limit);
    return (struct call_stack){builder->frames, count, cut ? STACK_CUT : STACK_UNCHECKED};
}

/* The kernel takes a chain at the interrupt, which is later than a precise event's own address. */
static void start_at(struct stack_builder *builder, struct stack_frame leaf,
                     struct call_stack *stack)
{
    struct stack_frame *frames = builder->frames;
    size_t later = 0;
    while (later < stack->count && frames[later].kind == FRAME_KERNEL && leaf.kind == FRAME_USER)
        later++;
    later += later < stack->count && frames[later].kind == leaf.kind;
    stack->count = min_u64(stack->count - later, LIMIT_KERNEL_FRAMES - 1) + 1;
    memmove(frames + 1, frames + later, (stack->count - 1) * sizeof *frames);
    frames[0] = leaf;
}

static bool is_precise(const struct queued_record *queued, unsigned cpu_mode)
{
    return queued->record->misc & PERF_RECORD_MISC_EXACT_IP &&
           (queued->record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == cpu_mode;
}

static void update_layout(struct stack_builder *builder, const struct thread *thread,
                          const struct thread_unwinding *state, enum stack_quality quality)
{
    struct stack_layout layout = {0};
    if (quality == STACK_COMPLETE)
        unwinder_stack_layout(builder->unwinder, &layout);
    if (state->needs_full_copy)
        layout.count = 0;
    queue_set_layout(builder->queue, (uint32_t)thread->tid, &layout);
}

/* A cut far from the end of the copy has another cause. */
static void ask_for_more(struct stack_builder *builder, const struct sample *sample,
                         const struct stack_frame *last)
{
    uint64_t sp = sample->registers[ARCH_SAMPLED_SP];
    if (builder->queue->deepen && sample->stack_size && last->sp - sp >= sample->stack_size / 2)
        builder->queue->deepen(builder->queue->source, sp);
}

static void begin_unwinding(struct stack_builder *builder, const struct thread *thread,
                            uint64_t time)
{
    bool visits = runtimes_begin(builder->runtimes, thread, time);
    unwinder_set_visitor(builder->unwinder, visits ? runtimes_visit : NULL, builder->runtimes);
}

static int add_user_frames(struct stack_builder *builder, const struct thread *thread,
                           const struct queued_record *queued, const struct sample *sample,
                           struct call_stack *stack)
{
    struct thread_unwinding *state = vec_reach(&builder->threads, thread->index);
    if (!state)
        return -ENOMEM;
    struct stack_frame *frames = builder->frames + stack->count;
    size_t count;
    size_t saved_count;
    const struct saved_regs *saved = queued_saved_regs(queued, &saved_count);
    begin_unwinding(builder, thread, sample->time);
    stack->quality = (is_precise(queued, PERF_RECORD_MISC_USER) ? unwind_precise : unwind)(
        builder->unwinder, thread, sample, saved, saved_count, frames, &count);
    stack->awaits_return = unwinder_awaits_return(builder->unwinder, &stack->awaited);
    if (stack->quality == STACK_CUT && count && !saved_count)
        ask_for_more(builder, sample, &frames[count - 1]);
    state->needs_full_copy |= saved_count && stack->quality != STACK_COMPLETE;
    if (!stack->awaits_return || saved_count)
        update_layout(builder, thread, state, stack->quality);
    /* Until an exec returns, the registers are those of a program that is gone. */
    state->in_exec =
        state->in_exec && !process_find(thread->process, frames[0].addr) &&
        (queued->record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (state->in_exec) {
        stack->quality = STACK_COMPLETE;
    } else {
        TRY(runtimes_finish(builder->runtimes, sample, frames, &count, &stack->quality));
        stack->count += count;
    }
    return -builder->failure;
}

int stack_builder_build(struct stack_builder *builder, const struct thread *thread,
                        const struct queued_record *queued, const struct sample *sample,
                        struct call_stack *stack)
{
    *stack = copy_chain(builder, sample);
    bool unwinds = builder->unwinder && sample->register_abi;
    if (sample->chain_len && is_precise(queued, PERF_RECORD_MISC_KERNEL))
        start_at(builder, (struct stack_frame){sample->ip, .kind = FRAME_KERNEL}, stack);
    else if (unwinds && is_precise(queued, PERF_RECORD_MISC_USER))
        stack->count = 0; /* the thread entered the kernel only after the event */
    else if (sample->chain_len && is_precise(queued, PERF_RECORD_MISC_USER))
        start_at(builder, (struct stack_frame){sample->ip}, stack);
    if (unwinds)
        return add_user_frames(builder, thread, queued, sample, stack);
    if (builder->unwinder && stack->quality != STACK_CUT)
        stack->quality = STACK_COMPLETE; /* a kernel thread, or a task that is exiting */
    return 0;
}

void stack_builder_add_callers(struct stack_builder *builder, const struct sample *sample,
                               size_t depth, struct call_stack *stack)
{
    size_t count = 0;
    while (count < stack->count && builder->frames[count].kind == FRAME_KERNEL)
        count++;
    if (count == stack->count)
        return; /* the task has no user code */
    count++;
    size_t callers = min_u64(sample->branch_count, LIMIT_FRAMES - 1);
    for (size_t i = 0; i < callers; i++)
        builder->frames[count++] = (struct stack_frame){sample->branches[i * BRANCH_WORDS]};
    stack->count = count;
    stack->quality = depth && callers >= depth ? STACK_CUT : STACK_UNCHECKED;
}

int stack_builder_unwind(struct stack_builder *builder, const struct thread *thread,
                         const struct sample *sample, struct call_stack *stack)
{
    *stack = (struct call_stack){builder->frames};
    begin_unwinding(builder, thread, sample->time);
    stack->quality =
        unwind(builder->unwinder, thread, sample, NULL, 0, builder->frames, &stack->count);
    TRY(runtimes_finish(builder->runtimes, sample, builder->frames, &stack->count,
                        &stack->quality));
    return -builder->failure;
}
