/*
 * Machine code as instructions. GNU objdump decodes it, in a child process that is given only a
 * copy of the bytes: it never sees a recording's paths, and parses no ELF file.
 */
#pragma once

#include "base/error.h"
#include "symbols/image/image.h"

#define NO_INSTRUCTION UINT32_MAX

/* The code of one function. */
struct machine_code {
    unsigned machine; /* EM_X86_64 and so on */
    uint64_t address; /* of the first byte, as shown: the linker's, or the running kernel's */
    const uint8_t *bytes;
    size_t size;
};

enum control_flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* to its target, or to the next instruction */
    FLOW_JUMP,   /* it is indirect if it has no target */
    FLOW_END,    /* a return or a trap */
};

enum {
    VECTOR_SCALABLE = UINT16_MAX /* SVE, whose width only the CPU knows */
};

struct decoded_instruction {
    uint64_t address;
    const char *text;
    /* The address that it jumps to, calls or refers to. In `text` it is the last word. */
    uint64_t target;
    bool has_target;
    bool is_indirect;     /* of a call or a jump: `target` holds a pointer to where it goes */
    bool is_scalar_float; /* it computes or moves one floating-point number */
    bool only_moves;      /* of a vector instruction: it loads or stores, and computes nothing */
    bool suits_scalars;   /* of a vector instruction: scalar code uses it too, as for a sign */
    uint16_t vector_bits; /* 0 unless it computes, loads or stores several elements */
    enum control_flow flow;
    uint32_t jumps_to; /* an index, if it is a jump to one of these instructions */
};

typedef VEC(struct decoded_instruction) instruction_vec;

static inline void instruction_vec_fini(instruction_vec *instructions)
{
    vec_fini(instructions);
}

/*
 * Fills an empty vector, whose texts go in the arena. `objdump` names the program; if it is NULL,
 * PATH is searched for one that knows the architecture.
 */
int disassemble(const struct machine_code *code, const char *objdump, struct arena *arena,
                instruction_vec *instructions, struct tally_error *err);

/* Sets `flow`, `is_indirect` and the fields about vectors from an instruction's text. */
void instruction_classify(struct decoded_instruction *instruction, unsigned machine);
/* Whether a function of that symbol is known never to return to the instruction after its call. */
bool symbol_never_returns(const char *symbol);
