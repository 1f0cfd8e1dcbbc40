/*
 * As much of a machine instruction as unwinding needs: its size, where it leads, and what it does
 * to the registers that may hold addresses on the stack. Registers have their DWARF numbers.
 */
#pragma once

#include "base/cursor.h"

enum {
    LONGEST_INSTRUCTION = 15,
};

enum instruction_flow {
    FLOW_NEXT,
    FLOW_SYSTEM_CALL,
    FLOW_BRANCH, /* to the target, or to the next instruction */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_LINKED_JUMP, /* through the GOT, and so to the start of a function */
    FLOW_RETURN,
    FLOW_TRAP,
};

struct register_effect {
    enum effect_kind {
        EFFECT_SET,   /* number = base + offset */
        EFFECT_LOAD,  /* number = the word at base + offset */
        EFFECT_STORE, /* the word at base + offset = number */
        EFFECT_CLOBBER,
    } kind;
    uint8_t number, base;
    int64_t offset;
};

struct instruction {
    unsigned size;
    enum instruction_flow flow;
    int64_t distance; /* from its first byte to its target */
    bool is_padding;
    bool names_address; /* it reads, writes or takes the address that is `distance` away */
    bool resists_probe; /* some kernels refuse a uprobe on it, or would run it wrongly */
    bool selects_clone; /* it loads the number of the system call clone or clone3 */
    unsigned effect_count;
    struct register_effect effects[3]; /* in order */
};

static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind,
                                          unsigned number, unsigned base, int64_t offset)
{
    instruction->effects[instruction->effect_count++] =
        (struct register_effect){kind, (uint8_t)number, (uint8_t)base, offset};
}

/* Each is false if the bytes do not begin with an instruction that it knows. */
bool decode_x86_64(struct cursor bytes, struct instruction *instruction);
bool decode_i386(struct cursor bytes, struct instruction *instruction);
bool decode_arm64(struct cursor bytes, struct instruction *instruction);
