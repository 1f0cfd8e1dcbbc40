#include "stacks/native/step.h"

#include <dwarf.h>

#include "base/bounds.h"

enum {
    LARGEST_FRAME = 8 << 20, /* beyond this a "frame pointer" is some other value */
};

static bool load(struct machine *machine, uint64_t addr, uint64_t *value)
{
    const struct stack_copy *stack = &machine->stack;
    if (stack_copy_load(stack, addr, value))
        return true;
    for (size_t i = stack->island_count; i-- > 0 && addr >= stack->islands[i].addr;) {
        uint64_t offset = addr - stack->islands[i].addr;
        if (offset % sizeof *value == 0 && offset < sizeof stack->islands[i].words) {
            *value = stack->islands[i].words[offset / sizeof *value];
            return true;
        }
    }
    machine->ran_out |= addr >= stack->start;
    return false;
}

static bool combine(uint8_t atom, uint64_t *a, uint64_t b)
{
    switch (atom) {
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
static bool operand(const struct machine *machine, const Dwarf_Op *op, uint64_t cfa,
                    uint64_t *value)
{
    uint64_t number = op->number;
    uint64_t offset = op->number2;
    switch (op->atom) {
    case DW_OP_call_frame_cfa:
        *value = cfa;
        return true;
    case DW_OP_lit0 ... DW_OP_lit31:
        *value = op->atom - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        *value = op->number;
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        number = op->atom - DW_OP_breg0;
        offset = op->number;
        break;
    case DW_OP_regx:
        offset = 0;
        break;
    case DW_OP_bregx:
        break;
    default:
        return false;
    }
    *value = number < ARCH_REGISTERS ? machine->registers[number] + offset : 0;
    return number < ARCH_REGISTERS;
}

/* The operations that PLT stubs, signal frames, realigned stacks and crypto assembly use. */
static bool evaluate(struct machine *machine, struct expression expression, uint64_t cfa,
                     uint64_t *result)
{
    uint64_t stack[LIMIT_UNWIND_DEPTH];
    size_t depth = 0;
    for (const Dwarf_Op *op = expression.ops; op < expression.ops + expression.count; op++) {
        if (depth < LIMIT_UNWIND_DEPTH && operand(machine, op, cfa, &stack[depth])) {
            depth++;
            continue;
        }
        if (!depth)
            return false;
        uint64_t *top = &stack[depth - 1];
        if (op->atom == DW_OP_plus_uconst)
            *top += op->number;
        else if (op->atom == DW_OP_drop || (depth > 1 && combine(op->atom, top - 1, *top)))
            depth--;
        else if (op->atom != DW_OP_stack_value &&
                 (op->atom != DW_OP_deref || !load(machine, *top, top)))
            return false;
    }
    *result = depth ? stack[depth - 1] : 0;
    return depth > 0;
}

static bool recover(struct machine *machine, const struct save *save, uint64_t cfa, uint64_t *value)
{
    uint64_t addr = cfa + (uint64_t)(int64_t)save->offset;
    if (save->expression.ops) {
        uint8_t last = save->expression.ops[save->expression.count - 1].atom;
        if (!evaluate(machine, save->expression, cfa, &addr))
            return false;
        if (last == DW_OP_stack_value || last == DW_OP_regx) {
            *value = addr;
            return true;
        }
    }
    return load(machine, addr, value);
}

static enum step step_by_table(struct machine *machine, const struct rule *rule)
{
    uint64_t *registers = machine->registers;
    uint64_t cfa = registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (rule->cfa.ops && !evaluate(machine, rule->cfa, 0, &cfa))
        return STEP_FAILED;
    uint64_t values[ARCH_REGISTERS];
    for (uint32_t i = 0; i < rule->save_count; i++) {
        const struct save *save = &rule->saves[i];
        /* In an epilogue a register is popped, and so below the copy: the live value is right. */
        values[i] = registers[save->number];
        if (!recover(machine, save, cfa, &values[i]) && save->number == rule->return_register &&
            (machine->ran_out || !ARCH_HAS_LINK_REGISTER))
            return STEP_FAILED;
        if (save->number == rule->return_register && !save->expression.ops && !rule->cfa.ops)
            machine->return_slot = cfa + (uint64_t)(int64_t)save->offset;
    }
    uint64_t pc = registers[ARCH_PC];
    uint64_t sp = registers[ARCH_SP];
    for (uint32_t i = 0; i < rule->save_count; i++)
        registers[rule->saves[i].number] = values[i];
    registers[ARCH_PC] = arch_code_address(registers[rule->return_register]);
    registers[ARCH_SP] = cfa;
    /* A handler may run on a stack of its own; any other caller is further up this one. */
    if (!rule->is_signal && (cfa < sp || (cfa == sp && registers[ARCH_PC] == pc)))
        return STEP_FAILED;
    return registers[ARCH_PC] ? STEP_OK : STEP_ROOT;
}

/* Both architectures keep the caller's frame pointer, then the return address, where it points. */
static enum step step_by_frame_pointer(struct machine *machine)
{
    uint64_t *registers = machine->registers;
    uint64_t fp = registers[ARCH_FP];
    uint64_t pc;
    if (fp % 8 || fp - registers[ARCH_SP] > LARGEST_FRAME || !load(machine, fp + 8, &pc) ||
        !load(machine, fp, &registers[ARCH_FP]))
        return STEP_FAILED;
    registers[ARCH_PC] = arch_code_address(pc);
    registers[ARCH_SP] = fp + 16;
    machine->return_slot = fp + 8;
    return STEP_OK;
}

enum step step_by_rule(struct machine *machine, const struct rule *rule)
{
    uint64_t saved = machine->registers[ARCH_SP] + ARCH_SIGNAL_REGISTERS;
    machine->return_slot = 0;
    switch (rule->kind) {
    case RULE_STEP:
        return step_by_table(machine, rule);
    case RULE_ROOT:
        return STEP_ROOT;
    case RULE_SIGRETURN:
        for (size_t i = 0; i < ARCH_REGISTERS; i++)
            if (!load(machine, saved + 8 * i, &machine->registers[i]))
                return STEP_FAILED;
        return STEP_OK;
    default:
        return step_by_frame_pointer(machine);
    }
}
