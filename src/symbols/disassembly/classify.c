/* What an instruction does, from its text in objdump's syntax. */
#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"
#include "symbols/disassembly/disassembly.h"

enum {
    WORD_BYTES = 32
};

/* Copies the first word, and returns what follows it. */
static const char *take_word(const char *text, char word[WORD_BYTES])
{
    size_t len = strcspn(text, " ");
    snprintf(word, WORD_BYTES, "%.*s", (int)min_u64(len, WORD_BYTES - 1), text);
    return text + len + strspn(text + len, " ");
}

/* The patterns are shell globs, with spaces between them. */
static bool is_any(const char *word, const char *patterns)
{
    while (*patterns) {
        char pattern[WORD_BYTES];
        patterns = take_word(patterns, pattern);
        if ((*pattern == *word || char_in(*pattern, "*[")) && fnmatch(pattern, word, 0) == 0)
            return true;
    }
    return false;
}

/* Whether the first two operands are the same, as in the "xor" that clears a register. */
static bool repeats_operand(const char *operands)
{
    size_t len = strcspn(operands, ",");
    return operands[len] && strncmp(operands, operands + len + 1, len) == 0 &&
           (!operands[2 * len + 1] || operands[2 * len + 1] == ',');
}

/*
 * Scalar code uses packed instructions too. Clearing and copying a register count as neither kind.
 * Masks, spills and loads of constants depend on the code around them.
 */
static void classify_x86_data(struct decoded_instruction *instruction, const char *mnemonic,
                              const char *operands)
{
    uint16_t bits = strstr(operands, "%zmm")   ? 512
                    : strstr(operands, "%ymm") ? 256
                    : strstr(operands, "%xmm") ? 128
                    : strstr(operands, "%mm")  ? 64
                                               : 0;
    if (!bits) {
        instruction->is_scalar_float = strstr(operands, "%st") || is_any(mnemonic, "fld* fst*");
        return;
    }
    const char *name = mnemonic + (*mnemonic == 'v');
    if ((strstr(name, "xor") && repeats_operand(operands)) ||
        (is_any(name, "mov[au]p[sd] movdq*") && !strchr(operands, '(')) ||
        is_any(name, "mov[dqw] pinsr* pextr*"))
        return;
    instruction->only_moves = is_any(name, "mov[aunlh]* movdq* lddqu");
    bool is_mask = is_any(name, "andp[sd] andnp[sd] orp[sd] xorp[sd] blendvp[sd] pternlog*");
    bool is_slot = strstr(operands, "(%rsp)") || strstr(operands, "(%rip)") ||
                   (strstr(operands, "(%rbp)") && strstr(operands, "-0x"));
    instruction->suits_scalars = bits == 128 && (is_mask || (instruction->only_moves && is_slot));
    if (!is_any(name, "p* broadcast*") && is_any(name, "*s[sdh] cvt*s[sdhi]2*"))
        instruction->is_scalar_float = true;
    else
        instruction->vector_bits = bits;
}

static void classify_x86(struct decoded_instruction *instruction)
{
    char mnemonic[WORD_BYTES];
    const char *operands = take_word(instruction->text, mnemonic);
    while (*operands && is_any(mnemonic, "bnd notrack lock rep* [cdefgs]s data16 addr32 rex* {*"))
        operands = take_word(operands, mnemonic);
    instruction->flow = is_any(mnemonic, "call*")                                 ? FLOW_CALL
                        : is_any(mnemonic, "jmp*")                                ? FLOW_JUMP
                        : is_any(mnemonic, "j* loop* xbegin")                     ? FLOW_BRANCH
                        : is_any(mnemonic, "ret* iret* sysret* ud[012] hlt int3") ? FLOW_END
                                                                                  : FLOW_NEXT;
    instruction->is_indirect = *operands == '*';
    /* Any other bare number is an absolute address, which has no fixed meaning in a binary. */
    if (instruction->flow == FLOW_NEXT && !strchr(operands, '#'))
        instruction->has_target = false;
    classify_x86_data(instruction, mnemonic, operands);
}

static void classify_arm64_data(struct decoded_instruction *instruction, const char *mnemonic,
                                const char *operands)
{
    if (is_any(mnemonic, "movi mvni movprfx") ||
        (streq(mnemonic, "mov") && is_any(operands, "v*.*b,?v*.*b z*.d,?z*.d")))
        return;
    for (const char *at = operands; *at; at += strspn(at, ", {}[-")) {
        size_t len = strcspn(at, ", {}-");
        char word[WORD_BYTES];
        snprintf(word, sizeof word, "%.*s", (int)min_u64(len, WORD_BYTES - 1), at);
        at += len;
        uint16_t bits = is_any(word, "z[0-9]*")                            ? VECTOR_SCALABLE
                        : is_any(word, "q[0-9]* v*.16b v*.8h v*.4s v*.2d") ? 128
                        : is_any(word, "v*.8b v*.4h v*.2s")                ? 64
                                                                           : 0;
        if (bits > instruction->vector_bits)
            instruction->vector_bits = bits;
        instruction->is_scalar_float |= is_any(word, "[hsd][0-9]*");
    }
    instruction->only_moves = is_any(mnemonic, "ld* st*");
    instruction->suits_scalars = instruction->vector_bits != VECTOR_SCALABLE &&
                                 (is_any(mnemonic, "bi[ft] bsl") ||
                                  (instruction->only_moves && is_any(operands, "*[[]sp[],]*")));
    instruction->is_scalar_float &= !instruction->vector_bits;
}

static void classify_arm64(struct decoded_instruction *instruction)
{
    char mnemonic[WORD_BYTES];
    const char *operands = take_word(instruction->text, mnemonic);
    instruction->flow = is_any(mnemonic, "bl blr*")                   ? FLOW_CALL
                        : is_any(mnemonic, "b br bra[ab]*")           ? FLOW_JUMP
                        : is_any(mnemonic, "b.* bc.* [ct]bz [ct]bnz") ? FLOW_BRANCH
                        : is_any(mnemonic, "ret* eret* brk udf")      ? FLOW_END
                                                                      : FLOW_NEXT;
    /* adrp gives only a page, and a directive's number is no address. */
    if (is_any(mnemonic, "adrp .*"))
        instruction->has_target = false;
    classify_arm64_data(instruction, mnemonic, operands);
}

void instruction_classify(struct decoded_instruction *instruction, unsigned machine)
{
    if (machine == EM_AARCH64)
        classify_arm64(instruction);
    else
        classify_x86(instruction);
}

/* Go's morestack does come back, but only to start the function again. */
bool symbol_never_returns(const char *symbol)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)min_u64(strcspn(symbol, "@"), sizeof name - 1),
             symbol);
    return is_any(name, "abort exit _exit _Exit err errx pthread_exit *longjmp __longjmp_chk "
                        "__stack_chk_fail* __assert_fail __chk_fail __fortify_fail panic "
                        "_Unwind_Resume __cxa_throw* __cxa_rethrow _ZSt9terminatev _ZSt*__throw_* "
                        "__clang_call_terminate _ZN4core9panicking* _R*4core9panicking* "
                        "runtime.morestack* runtime.panic[A-Z]* runtime.gopanic runtime.throw");
}
