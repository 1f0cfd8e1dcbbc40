#include "stacks/native/step.h"

#include <dwarf.h>

#include "base/bounds.h"
#include "base/leb128.h"
#include "stacks/goroutine.h"

enum {
    LARGEST_FRAME = 8 << 20, /* beyond this a "frame pointer" is some other value */
};

static bool load_32(struct unwind_state *state, uint32_t addr, uint64_t *value)
{
    struct cursor stack = {state->stack.bytes, state->stack.size};
    cursor_take(&stack, addr - state->stack.start);
    uint32_t word = cursor_u32(&stack);
    *value = stack.failed ? *value : word;
    state->ran_out |= stack.failed && addr >= state->stack.start;
    return !stack.failed;
}

static bool load_from_goroutine(const struct unwind_state *state, uint64_t addr, uint64_t *value)
{
    struct cursor bytes = state->goroutine;
    struct goroutine_head head;
    cursor_copy(&bytes, &head, sizeof head);
    cursor_take(&bytes, addr - head.start);
    uint64_t word = cursor_u64(&bytes);
    *value = bytes.failed ? *value : word;
    return !bytes.failed;
}

static bool load_elsewhere(struct unwind_state *state, uint64_t addr, uint64_t *value)
{
    const struct stack_copy *stack = &state->stack;
    if (state->abi->word == sizeof(uint32_t))
        return load_32(state, (uint32_t)addr, value);
    for (size_t i = stack->saved_count; i-- > 0 && addr >= stack->saved[i].addr;) {
        uint64_t offset = addr - stack->saved[i].addr;
        if (offset % sizeof *value == 0 && offset < sizeof stack->saved[i].words) {
            *value = stack->saved[i].words[offset / sizeof *value];
            return true;
        }
    }
    if (load_from_goroutine(state, addr, value))
        return true;
    state->ran_out |= addr >= stack->start;
    return false;
}

static inline bool load(struct unwind_state *state, uint64_t addr, uint64_t *value)
{
    return LIKELY(state->abi->word == sizeof *value &&
                  stack_copy_load(&state->stack, addr, value)) ||
           load_elsewhere(state, addr, value);
}

bool state_load(struct unwind_state *state, uint64_t addr, uint64_t *value)
{
    return load(state, addr, value);
}

static bool combine(unsigned operation, uint64_t *a, uint64_t b)
{
    switch (operation) {
    case DW_OP_plus:
        *a += b;
        return true;
    case DW_OP_minus:
        *a -= b;
        return true;
    case DW_OP_mul:
        *a *= b;
        return true;
    case DW_OP_and:
        *a &= b;
        return true;
    case DW_OP_or:
        *a |= b;
        return true;
    case DW_OP_shl:
        *a <<= b & 63;
        return true;
    case DW_OP_shr:
        *a >>= b & 63;
        return true;
    case DW_OP_ge:
        *a = (int64_t)*a >= (int64_t)b;
        return true;
    default:
        return false;
    }
}

/* Sets *value if the operation only pushes one. */
static bool take_operand(const struct unwind_state *state, unsigned operation, struct cursor *code,
                         uint64_t *value)
{
    unsigned constant = operation - DW_OP_const1u;
    uint64_t number = operation - DW_OP_breg0;
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        *value = operation - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_const8s: /* unsigned and signed in turn, in growing sizes */
        *value = cfi_take_number(code, 1U << constant / 2, constant % 2);
        return true;
    case DW_OP_constu:
    case DW_OP_consts:
        *value = operation == DW_OP_constu ? cursor_uleb(code) : (uint64_t)cursor_sleb(code);
        return true;
    case DW_OP_bregx:
        number = cursor_uleb(code);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        break;
    default:
        return false;
    }
    *value = number < ARCH_REGISTERS ? state->registers[number] + (uint64_t)cursor_sleb(code) : 0;
    return number < ARCH_REGISTERS;
}

/*
 * Knows the operations that PLT stubs, signal frames, realigned stacks and crypto assembly use.
 * `first` is the value that the expression's stack starts with, or NULL.
 */
static bool evaluate(struct unwind_state *state, struct cursor code, const uint64_t *first,
                     uint64_t *result)
{
    uint64_t stack[LIMIT_UNWIND_DEPTH] = {first ? *first : 0};
    size_t depth = first != NULL;
    while (code.left) {
        unsigned operation = (unsigned)cfi_take_number(&code, 1, false);
        if (depth < LIMIT_UNWIND_DEPTH && take_operand(state, operation, &code, &stack[depth])) {
            depth++;
            continue;
        }
        if (!depth)
            return false;
        uint64_t *top = &stack[depth - 1];
        if (operation == DW_OP_plus_uconst)
            *top += cursor_uleb(&code);
        else if (operation == DW_OP_drop || (depth > 1 && combine(operation, top - 1, *top)))
            depth--;
        else if (operation != DW_OP_deref || !load(state, *top, top))
            return false;
    }
    if (!depth || code.failed)
        return false;
    *result = stack[depth - 1];
    return true;
}

/* After realigning a stack, gcc keeps its rules by frame pointer beyond the pop of that register.
 */
static bool is_left_over(const struct unwind_state *state, struct cursor code, uint64_t cfa)
{
    unsigned fp = state->abi->fp;
    return cfi_take_number(&code, 1, false) == DW_OP_breg0 + fp && state->registers[fp] >= cfa;
}

/* Leaves *value alone if it fails. */
static bool recover(struct unwind_state *state, const struct register_rule *rule, uint64_t cfa,
                    uint64_t *value)
{
    uint64_t operand = (uint64_t)rule->operand;
    if (LIKELY(rule->kind == REGISTER_AT_OFFSET))
        return load(state, cfa + operand, value);
    struct cursor code = {rule->expression, operand};
    uint64_t addr;
    switch (rule->kind) {
    case REGISTER_IS_OFFSET:
        *value = cfa + operand;
        return true;
    case REGISTER_IN_REGISTER:
        *value = operand < ARCH_REGISTERS ? state->registers[operand] : *value;
        return operand < ARCH_REGISTERS;
    case REGISTER_AT_REGISTER:
        return load(state, state->registers[rule->base] + operand, value);
    case REGISTER_IS_EXPRESSION:
        return evaluate(state, code, &cfa, value);
    default:
        return !is_left_over(state, code, cfa) && evaluate(state, code, &cfa, &addr) &&
               load(state, addr, value);
    }
}

/* On arm64 a frame record may be anywhere in its frame, so only its rule tells where that ends. */
static uint64_t cfa_by_frame_record(const struct unwind_state *state,
                                    const struct unwind_rule *rule, uint64_t otherwise)
{
    for (uint32_t i = 0; i < rule->register_count; i++)
        if (rule->registers[i].number == state->abi->fp &&
            rule->registers[i].kind == REGISTER_AT_OFFSET)
            return state->registers[state->abi->fp] - (uint64_t)rule->registers[i].operand;
    return otherwise;
}

static bool find_cfa(struct unwind_state *state, const struct unwind_rule *rule, uint64_t *cfa)
{
    const struct cfa_rule *how = &rule->cfa;
    if (UNLIKELY(how->expression))
        return evaluate(state, (struct cursor){how->expression, how->expression_size}, NULL, cfa);
    *cfa = state->registers[how->base];
    if (UNLIKELY(how->is_loaded) && !load(state, *cfa + (uint64_t)how->slot, cfa))
        return false;
    *cfa += (uint64_t)how->offset;
    if (ARCH_HAS_LINK_REGISTER && state->sp_is_guess && how->base == state->abi->sp &&
        !rule->is_signal)
        *cfa = cfa_by_frame_record(state, rule, *cfa);
    return true;
}

static void return_to(struct unwind_state *state, uint64_t word, uint64_t sp)
{
    state->return_word = word;
    state->registers[state->abi->pc] = arch_code_address(word);
    state->registers[state->abi->sp] = sp & state->abi->address_mask;
    state->by_frame_pointer = false;
    state->sp_is_guess = false;
}

bool step_by_rule(struct unwind_state *state, const struct unwind_rule *rule)
{
    uint64_t *registers = state->registers;
    uint64_t cfa;
    state->return_slot = 0;
    state->ran_out = false;
    if (rule->abi != state->abi || !find_cfa(state, rule, &cfa))
        return false;
    uint64_t values[ARCH_REGISTERS];
    for (uint32_t i = 0; i < rule->register_count; i++) {
        const struct register_rule *saved = &rule->registers[i];
        /* In an epilogue a popped register lies below the copy, and its live value is right. */
        values[i] = registers[saved->number];
        bool is_recovered = recover(state, saved, cfa, &values[i]);
        if (UNLIKELY(!is_recovered) && saved->number == state->abi->sp)
            return false;
        if (saved->number != rule->return_register)
            continue;
        if (!is_recovered && (state->ran_out || !ARCH_HAS_LINK_REGISTER))
            return false;
        if (saved->kind == REGISTER_AT_OFFSET && !rule->cfa.expression && !rule->cfa.is_loaded)
            state->return_slot = cfa + (uint64_t)saved->operand;
    }
    uint64_t pc = state_pc(state);
    uint64_t sp = state_sp(state);
    for (uint32_t i = 0; i < rule->register_count; i++)
        registers[rule->registers[i].number] = values[i];
    return_to(state, registers[rule->return_register], rule->restores_sp ? state_sp(state) : cfa);
    /* A handler may run on a stack of its own; any other caller is further up this one. */
    return rule->is_signal || rule->resumes || state_sp(state) > sp ||
           (state_sp(state) == sp && state_pc(state) != pc);
}

bool step_to_goroutine(struct unwind_state *state, const struct unwind_rule *rule)
{
    if (rule->resumes == RESUME_FROM_REGISTER)
        return step_by_rule(state, rule);
    struct cursor bytes = state->goroutine;
    struct goroutine_head head;
    cursor_copy(&bytes, &head, sizeof head);
    uint64_t word = 0;
    if (bytes.failed || load_from_goroutine(state, state_sp(state), &word))
        return false;
    state->registers[state->abi->sp] = head.sp;
    if (rule->resumes == RESUME_OWN_FRAME)
        return step_by_rule(state, rule);
    state->registers[state->abi->link] = head.link;
    return_to(state, head.pc, head.sp);
    return true;
}

/* Every ABI keeps the caller's frame pointer, then the return address, where it points. */
bool step_by_frame_pointer(struct unwind_state *state)
{
    uint64_t word = state->abi->word;
    uint64_t *fp = &state->registers[state->abi->fp];
    uint64_t record = *fp;
    uint64_t address = 0;
    state->ran_out = false;
    if (record % word || record - state_sp(state) > LARGEST_FRAME ||
        !load(state, record + word, &address) || !load(state, record, fp))
        return false;
    return_to(state, address, record + 2 * word);
    state->return_slot = record + word;
    state->by_frame_pointer = true;
    state->sp_is_guess = ARCH_HAS_LINK_REGISTER;
    return true;
}

bool step_without_frame(struct unwind_state *state, unsigned pushed)
{
    const struct abi *abi = state->abi;
    uint64_t slot = state_sp(state) + (uint64_t)pushed * abi->word;
    uint64_t address = state->registers[abi->link];
    state->return_slot = 0;
    state->ran_out = false;
    if (!ARCH_HAS_LINK_REGISTER && !load(state, slot, &address))
        return false;
    return_to(state, address, slot + abi_call_bytes(abi));
    return true;
}

bool step_from_generated(struct unwind_state *state, struct generated_frame frame)
{
    const struct abi *abi = state->abi;
    uint64_t sp = state_sp(state);
    uint64_t address = state->registers[abi->link];
    state->return_slot = frame.return_offset == NOT_SAVED ? 0 : sp + (uint64_t)frame.return_offset;
    state->ran_out = false;
    if ((state->return_slot && !load(state, state->return_slot, &address)) ||
        (frame.fp_offset != NOT_SAVED &&
         !load(state, sp + (uint64_t)frame.fp_offset, &state->registers[abi->fp])))
        return false;
    return_to(state, address, sp + (uint64_t)frame.size);
    return true;
}

static bool holds_selector(struct unwind_state *state, uint64_t addr, uint16_t selector)
{
    uint64_t word = 0;
    return load(state, addr, &word) && (uint16_t)word == selector;
}

bool step_by_i386_signal_frame(struct unwind_state *state)
{
    enum {
        CS_OFFSET = 44, /* from the first saved register */
        SS_OFFSET = 56,
        USER_CS = 0x23,
        USER_SS = 0x2b,
    };
    /* The trampoline's first instruction may have popped a word. */
    for (uint64_t popped = 0; popped <= 4; popped += 4) {
        array_each(signal, abi_i386.signal_returns) {
            uint64_t context = state_sp(state) + signal->context - popped;
            if (!holds_selector(state, context + CS_OFFSET, USER_CS) ||
                !holds_selector(state, context + SS_OFFSET, USER_SS))
                continue;
            for (uint64_t i = 0; i < signal->count; i++)
                if (signal->numbers[i] < ARCH_REGISTERS)
                    load(state, context + 4 * i, &state->registers[signal->numbers[i]]);
            return true;
        }
    }
    return false;
}
