#include "stacks/native/unwinder.h"

enum {
    UPROBE_SLOT_BYTES = 128, /* the first is the trampoline; the others have one instruction each */
    WORK_FOR_EACH_STACK = 256, /* is added to LIMIT_UNWIND_WORK, for a recording with no end */
    SKID_FRAMES = 3,           /* calls and returns between an event and its interrupt */
};

struct unwinder {
    struct process_code code;
    frame_visitor *visit;
    void *visitor;

    /* Of the latest stack. */
    struct return_slot returns[LIMIT_FRAMES]; /* that each step used */
    size_t steps;
    uint64_t top;
    bool awaits_return;
    struct return_state awaited;
};

struct unwinder *unwinder_new(image_opener *open, void *context)
{
    struct unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (unwinder) {
        unwinder->code.open = open;
        unwinder->code.context = context;
    }
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        process_code_fini(&unwinder->code);
    free(unwinder);
}

void unwinder_read_processes(struct unwinder *unwinder)
{
    unwinder->code.generated.is_live = true;
}

void unwinder_set_visitor(struct unwinder *unwinder, frame_visitor *visit, void *context)
{
    unwinder->visit = visit;
    unwinder->visitor = context;
}

void unwinder_read_vdso(struct unwinder *unwinder, pid_t pid, uint64_t start, uint64_t size,
                        int *failure)
{
    process_code_read_vdso(&unwinder->code, pid, start, size, failure);
}

void unwinder_stack_layout(const struct unwinder *unwinder, struct stack_layout *layout)
{
    layout->top = unwinder->top;
    layout->count = 0;
    for (size_t i = unwinder->steps;
         i-- > 0 && unwinder->returns[i].addr && layout->count < LAYOUT_RETURNS;)
        layout->returns[layout->count++] = unwinder->returns[i];
}

/* False if the process is of a kind that cannot be unwound. */
static bool load_state(const struct sample *sample, const struct saved_regs *saved,
                       size_t saved_count, struct unwind_state *state)
{
    const struct abi *compat = ARCH_COMPAT_ABI;
    bool is_native = sample->register_abi == PERF_SAMPLE_REGS_ABI_64;
    *state =
        (struct unwind_state){is_native || !compat ? ARCH_ABI : compat,
                              .stack = {0, sample->stack, sample->stack_size, saved, saved_count}};
    if (is_native)
        arch_load(sample->registers, state->registers);
    else
        arch_load_compat(sample->registers, state->registers);
    state->stack.start = state_sp(state);
    state->goroutine =
        (struct cursor){sample->goroutine_size ? sample->goroutine : "", sample->goroutine_size};
    return is_native || compat;
}

static struct return_state return_state_at(const struct unwind_state *state, uint64_t sp)
{
    uint64_t hash = 0;
    for (unsigned number = 0; number < ARCH_REGISTERS; number++)
        if (state->abi->preserved >> number & 1)
            hash = hash_word(hash ^ state->registers[number]);
    return (struct return_state){sp, hash};
}

struct return_state return_state_of(const struct sample *sample)
{
    struct unwind_state state;
    load_state(sample, NULL, 0, &state);
    return return_state_at(&state, state_sp(&state));
}

bool unwinder_awaits_return(const struct unwinder *unwinder, struct return_state *awaited)
{
    *awaited = unwinder->awaited;
    return unwinder->awaits_return;
}

/*
 * Since Linux 6.11, x86-64's trampoline is "push %rax; push %rcx; push %r11; mov $335, %eax;
 * syscall; pop %r11; pop %rcx; ret". Its system call puts the true return address in the place of
 * %rax.
 */
static unsigned trampoline_pushes(const struct abi *abi, uint64_t offset)
{
    static const uint8_t pushes[] = {
        [1] = 1, [2] = 2, [4] = 3, [11] = 3, [13] = 3, [15] = 2, [16] = 1};
    return abi == &abi_x86_64 && offset < ARRAY_LEN(pushes) ? pushes[offset] : 0;
}

static enum caller_outcome leave_uprobe_page(struct unwinder *unwinder, const struct callee *callee,
                                             struct unwind_state *state)
{
    enum {
        AFTER_SYSTEM_CALL = 13
    };
    uint64_t offset = callee->pc % 4096;
    unsigned pushes = trampoline_pushes(state->abi, offset);
    uint64_t sp = state_sp(state) + (uint64_t)pushes * state->abi->word;
    bool is_displaced = offset >= UPROBE_SLOT_BYTES; /* most often a function's first instruction */
    if (is_displaced || (pushes && offset >= AFTER_SYSTEM_CALL)) {
        struct unwind_state caller = *state;
        caller.registers[state->abi->sp] = is_displaced ? sp : sp - state->abi->word;
        const struct unwind_rule *rule =
            step_without_frame(&caller, 0)
                ? process_code_rule(callee->code, callee->process, state_pc(&caller), true)
                : NULL;
        if (rule && (rule->kind == RULE_UPROBE ||
                     process_code_follows_call(callee->code, callee->process, state_pc(&caller)))) {
            *state = caller;
            return rule->kind == RULE_UPROBE ? CALLER_FOUND : CALLER_TENTATIVE;
        }
    }
    unwinder->awaits_return = !is_displaced;
    unwinder->awaited = return_state_at(state, sp);
    return CALLER_UNKNOWN;
}

/* A fiber's stack may lie inside its thread's, so only a thread's own first frame marks a top. */
static void note_top(struct unwinder *unwinder, const struct unwind_rule *root, uint64_t sp)
{
    enum {
        TOP_MARGIN = 512 /* for a root frame that differs a little, such as the dynamic linker's */
    };
    unwinder->top = root->kind == RULE_ROOT && !root->is_planted ? sp + TOP_MARGIN : 0;
}

static enum stack_quality walk(struct unwinder *unwinder, const struct process *process,
                               struct unwind_state *state, enum rule_check first_check,
                               struct stack_frame *frames, size_t *count)
{
    unwinder->code.spent -= min_u64(unwinder->code.spent, WORK_FOR_EACH_STACK);
    struct callee callee = {&unwinder->code, process, .is_interrupted = true,
                            .least_check = first_check};
    enum caller_outcome outcome = CALLER_FOUND;
    size_t len = 0;
    size_t sure = LIMIT_FRAMES;
    for (bool is_return = false; outcome <= CALLER_TENTATIVE && len < LIMIT_FRAMES;) {
        uint64_t pc = state_pc(state);
        const struct unwind_rule *rule = process_code_rule(callee.code, process, pc, is_return);
        if (!rule && len) {
            outcome = caller_is_absent(&callee, state) ? CALLER_NONE : CALLER_UNKNOWN;
            break;
        }
        /* A return probe's trampoline stands in for the caller, and is no frame of the program. */
        if (!is_return || rule->kind != RULE_UPROBE)
            frames[len++] =
                (struct stack_frame){pc - (is_return && !rule->is_planted), state_sp(state)};
        if (!rule) {
            outcome = CALLER_UNKNOWN;
            break;
        }
        callee.least_check = len > 1 ? CHECK_NOTHING : first_check;
        callee.rule = rule;
        callee.inner_pc = callee.pc;
        callee.pc = pc;
        callee.is_interrupted = !is_return;
        if (UNLIKELY(rule->kind == RULE_UPROBE))
            outcome = leave_uprobe_page(unwinder, &callee, state);
        else if (LIKELY(!unwinder->visit) ||
                 !unwinder->visit(unwinder->visitor, &callee, len - 1, state, &outcome))
            outcome = caller_find(&callee, state);
        sure = outcome == CALLER_TENTATIVE ? min_u64(sure, len) : sure;
        unwinder->returns[len - 1] = (struct return_slot){
            state->abi->word == sizeof(uint64_t) ? state->return_slot : 0, state->return_word};
        frames[len - 1].addr += is_return && outcome == CALLER_INTERRUPTED;
        is_return = !rule->is_signal && outcome != CALLER_INTERRUPTED;
    }
    if (outcome != CALLER_NONE) {
        *count = min_u64(len, sure);
        unwinder->awaits_return &= *count == len;
        return STACK_CUT;
    }
    *count = len;
    /* A layout describes one stack. */
    unwinder->steps = state->goroutine.left || unwinder->visit ? 0 : len - 1;
    note_top(unwinder, callee.rule, frames[len - 1].sp);
    unwinder->top = state->goroutine.left ? 0 : unwinder->top;
    return STACK_COMPLETE;
}

static enum stack_quality only_frame(uint64_t addr, struct stack_frame *frames, size_t *count)
{
    frames[0] = (struct stack_frame){addr};
    *count = 1;
    return STACK_CUT;
}

enum stack_quality unwind(struct unwinder *unwinder, const struct thread *thread,
                          const struct sample *sample, const struct saved_regs *saved,
                          size_t saved_count, struct stack_frame *frames, size_t *count)
{
    struct unwind_state state;
    unwinder->awaits_return = false;
    unwinder->code.generated.now = sample->time;
    if (!load_state(sample, saved, saved_count, &state))
        return only_frame(state_pc(&state), frames, count);
    return walk(unwinder, thread->process, &state, CHECK_NOTHING, frames, count);
}

/* The first user address of the kernel's chain, which it takes at the interrupt; else 0. */
static uint64_t interrupted_pc(const struct sample *sample)
{
    for (size_t i = 1; i < sample->chain_len; i++)
        if (sample->chain[i - 1] == (uint64_t)PERF_CONTEXT_USER)
            return sample->chain[i];
    return 0;
}

/* Turns the stack at the interrupt into that at `addr`, which may be some calls earlier. */
static bool rewind_stack(struct unwinder *unwinder, const struct process *process, uint64_t addr,
                         struct stack_frame *frames, size_t *count)
{
    for (size_t i = 0; i < min_u64(*count, SKID_FRAMES) && *count < LIMIT_FRAMES; i++) {
        bool is_own = process_code_same_function(&unwinder->code, process, addr, frames[i].addr);
        if (!is_own &&
            !process_code_has_just_called(&unwinder->code, process, frames[i].addr, addr))
            continue;
        size_t callers = *count - i - is_own;
        memmove(frames + 1, frames + i + is_own, callers * sizeof *frames);
        frames[0] = (struct stack_frame){addr};
        *count = 1 + callers;
        return true;
    }
    return false;
}

/*
 * Drivers put the event's pc among the registers of the interrupt, though some can give the event's
 * own. A sample does not say which, so the first caller has to bear out either reading.
 */
enum stack_quality unwind_precise(struct unwinder *unwinder, const struct thread *thread,
                                  const struct sample *sample, const struct saved_regs *saved,
                                  size_t saved_count, struct stack_frame *frames, size_t *count)
{
    struct unwind_state given;
    unwinder->awaits_return = false;
    unwinder->code.generated.now = sample->time;
    if (!load_state(sample, saved, saved_count, &given))
        return only_frame(sample->ip, frames, count);
    bool has_event_pc = state_pc(&given) == sample->ip;
    uint64_t later = has_event_pc ? interrupted_pc(sample) : state_pc(&given);
    if (later) {
        struct unwind_state state = given;
        state.registers[state.abi->pc] = later;
        enum rule_check check = later == state_pc(&given) ? CHECK_NOTHING : CHECK_CALL;
        enum stack_quality quality = walk(unwinder, thread->process, &state, check, frames, count);
        if ((*count > 1 || quality == STACK_COMPLETE) &&
            rewind_stack(unwinder, thread->process, sample->ip, frames, count))
            return quality;
        unwinder->awaits_return = false;
        if (!has_event_pc || *count > 1)
            return only_frame(sample->ip, frames, count);
    }
    return walk(unwinder, thread->process, &given, CHECK_PROOF, frames, count);
}
