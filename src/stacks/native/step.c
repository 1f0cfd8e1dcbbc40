#include "stacks/native/step.h"

#include <dwarf.h>

#include "base/bounds.h"

enum {
    LARGEST_FRAME = 8 << 20, /* beyond this a "frame pointer" is some other value */
};

static bool load(struct unwind_state *state, uint64_t addr, uint64_t *value)
{
    const struct stack_copy *stack = &state->stack;
    if (stack_copy_load(stack, addr, value))
        return true;
    for (size_t i = stack->saved_count; i-- > 0 && addr >= stack->saved[i].addr;) {
        uint64_t offset = addr - stack->saved[i].addr;
        if (offset % sizeof *value == 0 && offset < sizeof stack->saved[i].words) {
            *value = stack->saved[i].words[offset / sizeof *value];
            return true;
        }
    }
    state->ran_out |= addr >= stack->start;
    return false;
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
        *value = operation == DW_OP_constu ? cfi_take_uleb(code) : (uint64_t)cfi_take_sleb(code);
        return true;
    case DW_OP_bregx:
        number = cfi_take_uleb(code);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        break;
    default:
        return false;
    }
    *value = number < ARCH_REGISTERS ? state->registers[number] + (uint64_t)cfi_take_sleb(code) : 0;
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
            *top += cfi_take_uleb(&code);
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
    case REGISTER_IS_EXPRESSION:
        return evaluate(state, code, &cfa, value);
    default:
        return evaluate(state, code, &cfa, &addr) && load(state, addr, value);
    }
}

static enum step_result step_by_table(struct unwind_state *state, const struct unwind_rule *rule)
{
    uint64_t *registers = state->registers;
    uint64_t cfa;
    if (!rule->cfa.expression)
        cfa = registers[rule->cfa.base] + (uint64_t)rule->cfa.offset;
    else if (!evaluate(state, (struct cursor){rule->cfa.expression, rule->cfa.expression_size},
                       NULL, &cfa))
        return STEP_FAILED;
    uint64_t values[ARCH_REGISTERS];
    for (uint32_t i = 0; i < rule->register_count; i++) {
        const struct register_rule *saved = &rule->registers[i];
        bool is_return = saved->number == rule->return_register;
        /* In an epilogue a popped register lies below the copy, and its live value is right. */
        values[i] = registers[saved->number];
        if (!recover(state, saved, cfa, &values[i]) && is_return &&
            (state->ran_out || !ARCH_HAS_LINK_REGISTER))
            return STEP_FAILED;
        if (is_return && saved->kind == REGISTER_AT_OFFSET && !rule->cfa.expression)
            state->return_slot = cfa + (uint64_t)saved->operand;
    }
    uint64_t pc = registers[ARCH_PC];
    uint64_t sp = registers[ARCH_SP];
    for (uint32_t i = 0; i < rule->register_count; i++)
        registers[rule->registers[i].number] = values[i];
    registers[ARCH_PC] = arch_code_address(registers[rule->return_register]);
    registers[ARCH_SP] = cfa;
    /* A handler may run on a stack of its own; any other caller is further up this one. */
    if (!rule->is_signal && (cfa < sp || (cfa == sp && registers[ARCH_PC] == pc)))
        return STEP_FAILED;
    return registers[ARCH_PC] ? STEP_OK : STEP_ROOT;
}

/* Both architectures keep the caller's frame pointer, then the return address, where it points. */
static enum step_result step_by_frame_pointer(struct unwind_state *state)
{
    uint64_t *registers = state->registers;
    uint64_t fp = registers[ARCH_FP];
    uint64_t pc;
    if (fp % 8 || fp - registers[ARCH_SP] > LARGEST_FRAME || !load(state, fp + 8, &pc) ||
        !load(state, fp, &registers[ARCH_FP]))
        return STEP_FAILED;
    registers[ARCH_PC] = arch_code_address(pc);
    registers[ARCH_SP] = fp + 16;
    state->return_slot = fp + 8;
    return STEP_OK;
}

enum step_result step_by_rule(struct unwind_state *state, const struct unwind_rule *rule)
{
    uint64_t saved = state->registers[ARCH_SP] + ARCH_SIGNAL_REGISTERS;
    state->return_slot = 0;
    switch (rule->kind) {
    case RULE_STEP:
        return step_by_table(state, rule);
    case RULE_ROOT:
        return STEP_ROOT;
    case RULE_SIGRETURN:
        for (size_t i = 0; i < ARCH_REGISTERS; i++)
            if (!load(state, saved + 8 * i, &state->registers[i]))
                return STEP_FAILED;
        return STEP_OK;
    default:
        return step_by_frame_pointer(state);
    }
}
