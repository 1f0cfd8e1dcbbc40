/* The conventions of each kind of process that can be unwound. Registers have their DWARF numbers.
 */
#pragma once

#include "stacks/native/instruction.h"

enum {
    ABI_REGISTERS = 33, /* the most that any has */
};

/* Code that returns from a signal handler, and the frame that the kernel left for it. */
struct signal_return {
    const char *code;
    unsigned size;
    unsigned context;       /* from the stack pointer at its first byte to the saved registers */
    unsigned count;         /* of those */
    const uint8_t *numbers; /* of each in turn; NULL if they are in order */
};

struct abi {
    unsigned elf_machine;
    unsigned word; /* the size of an address */
    uint64_t address_mask;
    unsigned sp, fp, pc;
    unsigned link;      /* the link register; the same as `pc` if calls push their return address */
    uint64_t preserved; /* a bit for each register that a function must restore, apart from sp */
    unsigned shortest_call, longest_call;
    bool (*decode)(struct cursor bytes, struct instruction *instruction);
    struct signal_return signal_returns[2];
};

extern const struct abi abi_x86_64, abi_i386, abi_arm64;

static inline bool abi_has_link_register(const struct abi *abi)
{
    return abi->link != abi->pc;
}

/* How far a call moves the stack pointer. */
static inline unsigned abi_call_bytes(const struct abi *abi)
{
    return abi_has_link_register(abi) ? 0 : abi->word;
}
