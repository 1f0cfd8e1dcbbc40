#include "stacks/native/caller.h"

#define FILL_PATTERN 0x0101010101010101ULL

enum {
    LOWEST_CODE = 4096,
    VSYSCALL_PUSHES = 3, /* of __kernel_vsyscall in i386's vDSO */
};

static enum call_verdict check(const struct callee *callee, const struct unwind_state *caller)
{
    return process_code_check_call(callee->code, callee->process, state_pc(caller),
                                   callee->pc - !callee->is_interrupted);
}

static bool passes(const struct callee *callee, enum rule_check wanted, enum call_verdict verdict)
{
    return wanted == CHECK_PROOF || callee->least_check == CHECK_PROOF ? verdict == CALL_PROVEN
                                                                       : verdict >= CALL_UNSEEN;
}

/* A fiber's first function has whatever its new stack held for a return address. */
static bool is_first_frame(const struct callee *callee, const struct unwind_rule *rule,
                           const struct unwind_state *caller)
{
    uint64_t word = caller->return_word;
    if (!rule->knows_frame || rule->is_signal || callee->least_check != CHECK_NOTHING)
        return false;
    if (!word && rule->check == CHECK_NOTHING)
        return true;
    /* Any other value may be code whose mapping was never reported. */
    bool is_no_address = word < LOWEST_CODE || arch_code_address(word) >> 56 ||
                         word == ((word & 0xff) * FILL_PATTERN & caller->abi->address_mask);
    return is_no_address && process_code_never_returns(callee->code, callee->process, callee->pc);
}

bool caller_is_absent(const struct callee *callee, const struct unwind_state *state)
{
    return is_first_frame(callee, callee->rule, state);
}

static bool is_in_vdso(const struct process *process, uint64_t addr)
{
    const struct mapping *mapping = process_find(process, addr);
    return mapping && mapping->image->kind == IMAGE_VDSO;
}

/* The caller that a leaf has if it has made no frame. Only a call that can be seen counts. */
static bool take_frameless(const struct callee *callee, unsigned pushed, struct unwind_state *state)
{
    struct unwind_state caller = *state;
    enum call_verdict verdict =
        step_without_frame(&caller, pushed) ? check(callee, &caller) : CALL_NONE;
    if (verdict < CALL_POSSIBLE || !passes(callee, CHECK_CALL, verdict))
        return false;
    *state = caller;
    return true;
}

static bool has_pushed_fp(struct unwind_state *state)
{
    uint64_t top = 0;
    return !ARCH_HAS_LINK_REGISTER && state_load(state, state_sp(state), &top) &&
           top == state->registers[state->abi->fp];
}

/* Whether an x86 leaf with no frame would return to code that cannot be read. */
static bool may_return_unseen(const struct callee *callee, const struct unwind_state *state,
                              const struct unwind_state *framed)
{
    struct unwind_state caller = *state;
    return !ARCH_HAS_LINK_REGISTER && step_without_frame(&caller, has_pushed_fp(&caller)) &&
           state_sp(&caller) < state_sp(framed) && check(callee, &caller) >= CALL_UNSEEN;
}

/* A frame pointer skips a caller unless this frame has set it, which a leaf may not have done. */
static enum caller_outcome find_without_rule(const struct callee *callee, bool has_frame,
                                             struct unwind_state *state)
{
    struct unwind_state framed = *state;
    enum call_verdict verdict = step_by_frame_pointer(&framed) ? check(callee, &framed) : CALL_NONE;
    if (framed.ran_out)
        return CALLER_UNKNOWN;
    bool is_framed = passes(callee, CHECK_CALL, verdict);
    if (callee->is_interrupted && !has_frame && !(is_framed && verdict == CALL_PROVEN)) {
        if (is_framed && may_return_unseen(callee, state, &framed))
            return CALLER_UNKNOWN;
        /* Unlike a word on the stack, a link register that leads to another function is not stale.
         */
        if (take_frameless(callee, has_pushed_fp(state), state) &&
            !(is_framed && state_pc(state) == state_pc(&framed)))
            return ARCH_HAS_LINK_REGISTER || !is_framed ? CALLER_TENTATIVE : CALLER_UNKNOWN;
    }
    *state = framed;
    return is_framed ? CALLER_FOUND : CALLER_UNKNOWN;
}

/* Generated code need not keep a frame pointer. Its way to a return shows whether it does. */
static enum caller_outcome leave_generated(const struct callee *callee, struct unwind_state *state)
{
    struct generated_frame frame = generated_frame_at(
        &callee->code->generated, state->abi, callee->process, callee->pc, !callee->is_interrupted);
    if (frame.kind != GENERATED_BY_SP)
        return find_without_rule(callee, frame.kind == GENERATED_BY_FP, state);
    struct unwind_state caller = *state;
    bool is_found =
        step_from_generated(&caller, frame) && passes(callee, CHECK_CALL, check(callee, &caller));
    bool keeps_callers_fp = frame.fp_offset == NOT_SAVED;
    uint64_t record = state_sp(state) + (uint64_t)frame.fp_offset;
    bool sp_is_sure = !state->by_frame_pointer || (keeps_callers_fp && !state->sp_is_guess) ||
                      (!keeps_callers_fp && record == state->registers[state->abi->fp]);
    if (is_found && sp_is_sure) {
        *state = caller;
        return CALLER_FOUND;
    }
    /* The JVM grows a compiled frame when that calls its interpreter. */
    return sp_is_sure || keeps_callers_fp || (is_found && !state->sp_is_guess)
               ? CALLER_UNKNOWN
               : find_without_rule(callee, true, state);
}

static bool holds(struct unwind_state *state, uint64_t addr, unsigned number)
{
    uint64_t word = 0;
    return state_load(state, addr, &word) && word == state->registers[number];
}

/*
 * The vDSO's clocks fall back on __kernel_vsyscall. That call cannot be seen, so the registers that
 * were pushed have to bear it out. AMD's way into the kernel moves ecx to ebp.
 */
static bool take_vdso_caller(const struct callee *callee, unsigned pushed,
                             struct unwind_state *state)
{
    enum {
        ECX = 1,
        EDX = 2
    };
    struct unwind_state caller = *state;
    if (!pushed || !step_without_frame(&caller, pushed) ||
        !is_in_vdso(callee->process, state_pc(&caller)) || callee->least_check == CHECK_PROOF)
        return false;
    uint64_t first = state_sp(&caller) - 2ULL * state->abi->word;
    bool has_ecx = holds(state, first, ECX) ||
                   (pushed == VSYSCALL_PUSHES && holds(state, first, state->abi->fp));
    if (!has_ecx || (pushed > 1 && !holds(state, first - state->abi->word, EDX)))
        return false;
    *state = caller;
    return true;
}

/* __kernel_vsyscall pushes ecx, edx and ebp, and then may change ebp. */
static bool leave_vsyscall(const struct callee *callee, struct unwind_state *state)
{
    uint64_t sp = state_sp(state);
    for (unsigned pushed = 0; pushed <= VSYSCALL_PUSHES; pushed++)
        if (take_frameless(callee, pushed, state) || take_vdso_caller(callee, pushed, state))
            return pushed < VSYSCALL_PUSHES ||
                   state_load(state, sp, &state->registers[state->abi->fp]);
    return false;
}

/*
 * Another recorder keeps no copy of it, and a short process can end before tally has read it. Apart
 * from two routines it has frame pointers.
 */
static enum caller_outcome leave_unread_i386_vdso(const struct callee *callee,
                                                  struct unwind_state *state)
{
    /* It calls nothing outside itself, so only its signal trampoline can have such a callee. */
    bool is_trampoline = !callee->is_interrupted && !is_in_vdso(callee->process, callee->inner_pc);
    if (callee->is_interrupted && leave_vsyscall(callee, state))
        return CALLER_TENTATIVE;
    if ((is_trampoline || callee->is_interrupted) && step_by_i386_signal_frame(state))
        return CALLER_INTERRUPTED;
    return is_trampoline ? CALLER_UNKNOWN : find_without_rule(callee, false, state);
}

static enum caller_outcome find_by_checked_rules(const struct callee *callee,
                                                 struct unwind_state *state)
{
    struct unwind_state caller;
    for (const struct unwind_rule *rule = callee->rule; rule; rule = rule->alternative) {
        caller = *state;
        bool has_stepped = step_by_rule(&caller, rule);
        state->ran_out = !has_stepped && caller.ran_out;
        if (state->ran_out)
            return CALLER_UNKNOWN;
        if (!has_stepped)
            continue;
        enum call_verdict verdict = rule->is_signal ? CALL_PROVEN : check(callee, &caller);
        if (passes(callee, rule->check, verdict) ||
            (verdict == CALL_PLANTED && rule->knows_frame && callee->least_check != CHECK_PROOF)) {
            *state = caller;
            return CALLER_FOUND;
        }
        if (!state->sp_is_guess && is_first_frame(callee, rule, &caller))
            return CALLER_NONE;
    }
    /* The code has not shown a frame pointer. A runtime's own routines keep one all the same. */
    caller = *state;
    if (callee->rule->check == CHECK_NOTHING || !step_by_frame_pointer(&caller))
        return CALLER_UNKNOWN;
    enum call_verdict verdict = check(callee, &caller);
    if (verdict == CALL_POSSIBLE || !passes(callee, CHECK_CALL, verdict))
        return CALLER_UNKNOWN;
    *state = caller;
    return CALLER_FOUND;
}

/* While the kernel takes a uprobe's one-byte trap on x86, the pc is just past it. */
static bool leave_trap(const struct callee *callee, struct unwind_state *state)
{
    struct callee trap = *callee;
    trap.least_check = CHECK_CALL;
    trap.rule = process_code_rule(callee->code, callee->process, --trap.pc, false);
    return !ARCH_HAS_LINK_REGISTER && trap.rule && trap.rule->kind == RULE_STEP &&
           !trap.rule->check && !trap.rule->is_signal &&
           process_code_same_function(callee->code, callee->process, trap.pc, callee->pc) &&
           find_by_checked_rules(&trap, state) == CALLER_FOUND;
}

/* A table may be wrong at some instructions. So where it gives a leaf no caller, the code is asked.
 */
static enum caller_outcome leave_leaf(const struct callee *callee, struct unwind_state *state)
{
    struct unwind_state leaf = *state;
    enum caller_outcome outcome = step_by_rule(state, callee->rule) ? CALLER_FOUND : CALLER_UNKNOWN;
    if (callee->rule->is_signal ||
        (outcome == CALLER_FOUND
             ? process_code_rule(callee->code, callee->process, state_pc(state), true) != NULL
             : state->ran_out))
        return outcome;
    struct callee second = *callee;
    second.least_check = CHECK_CALL;
    second.rule =
        process_code_look_up(callee->code, callee->process, callee->pc, WANT_SECOND_OPINION);
    if ((second.rule->kind != RULE_STEP || find_by_checked_rules(&second, &leaf) != CALLER_FOUND) &&
        (leaf.ran_out || !leave_trap(callee, &leaf)))
        return leaf.ran_out ? CALLER_UNKNOWN : outcome;
    *state = leaf;
    return CALLER_FOUND;
}

/* The thread may have switched stacks for some other reason, so the call has to be seen. */
static enum caller_outcome resume_goroutine(const struct callee *callee, struct unwind_state *state)
{
    struct unwind_state caller = *state;
    if (!step_to_goroutine(&caller, callee->rule) || check(callee, &caller) != CALL_PROVEN)
        return CALLER_UNKNOWN;
    *state = caller;
    state->return_slot = 0;
    return CALLER_FOUND;
}

enum caller_outcome caller_find_unusual(const struct callee *callee, struct unwind_state *state)
{
    const struct unwind_rule *rule = callee->rule;
    bool is_checked = rule->check || callee->least_check || state->sp_is_guess;
    if (callee->is_interrupted && rule->kind == RULE_STEP && !is_checked)
        return leave_leaf(callee, state);
    /* Each ABI has a system call's result in register 0. */
    if (rule->kind == RULE_ROOT || (rule->follows_clone && !state->registers[0]))
        return CALLER_NONE;
    if (rule->resumes)
        return resume_goroutine(callee, state);
    if (rule->kind == RULE_LOST)
        return CALLER_UNKNOWN;
    if (rule->kind != RULE_STEP)
        return state->abi == &abi_i386 && is_in_vdso(callee->process, callee->pc)
                   ? leave_unread_i386_vdso(callee, state)
                   : leave_generated(callee, state);
    return find_by_checked_rules(callee, state);
}
