#include "stacks/native/instruction.h"

enum {
    ARM64_LINK = 30,
    ARM64_SP = 31, /* or the zero register, depending on the instruction */
};

static unsigned field(uint32_t word, unsigned low, unsigned bits)
{
    return word >> low & ((1U << bits) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
    int64_t sign = 1LL << (bits - 1);
    return (field(word, low, bits) ^ sign) - sign;
}

static enum instruction_flow flow_by_register(uint32_t word)
{
    unsigned operation = field(word, 21, 3);
    unsigned target = field(word, 5, 5);
    if (operation == 1)
        return FLOW_INDIRECT_CALL;
    /* retaa and retab have 31 in place of the link register. */
    if (operation == 2 && target >= ARM64_LINK)
        return FLOW_RETURN;
    return target == 17 ? FLOW_LINKED_JUMP : FLOW_INDIRECT_JUMP; /* PLT stubs use x17 */
}

static void describe_flow(uint32_t word, struct instruction *out)
{
    if ((word & 0x7c000000) == 0x14000000) {
        out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        out->distance = 4 * signed_field(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) {
        out->flow = FLOW_BRANCH;
        out->distance = 4 * signed_field(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19);
    } else if ((word & 0xfe000000) == 0xd6000000) {
        out->flow = flow_by_register(word);
    } else if (word >> 24 == 0xd4 || !(word >> 16)) {
        out->flow = word == 0xd4000001 ? FLOW_SYSTEM_CALL : FLOW_TRAP;
    }
}

static void transfer(uint32_t word, unsigned number, bool is_load, bool is_word, int64_t offset,
                     struct instruction *out)
{
    bool is_vector = field(word, 26, 1);
    if (is_vector || number == ARM64_SP || (!is_word && !is_load))
        return;
    enum effect_kind kind = !is_word ? EFFECT_CLOBBER : is_load ? EFFECT_LOAD : EFFECT_STORE;
    instruction_add_effect(out, kind, number, field(word, 5, 5), offset);
}

/* In both kinds of transfer, mode 1 adds the offset to the base afterwards, and mode 3 before. */
static void write_back(uint32_t word, unsigned mode, int64_t offset, struct instruction *out)
{
    if (mode & 1)
        instruction_add_effect(out, EFFECT_SET, field(word, 5, 5), field(word, 5, 5), offset);
}

static void describe_pair(uint32_t word, struct instruction *out)
{
    unsigned width = word >> 30;
    unsigned mode = field(word, 23, 2);
    int64_t size = field(word, 26, 1) ? 4 << width : width == 2 ? 8 : 4;
    int64_t offset = size * signed_field(word, 15, 7);
    int64_t first = mode == 1 ? 0 : offset;
    transfer(word, field(word, 0, 5), field(word, 22, 1), width == 2, first, out);
    transfer(word, field(word, 10, 5), field(word, 22, 1), width == 2, first + size, out);
    write_back(word, mode, offset, out);
}

static void describe_single(uint32_t word, struct instruction *out)
{
    bool is_scaled = field(word, 24, 1);
    unsigned operation = field(word, 22, 2);
    unsigned mode = is_scaled ? 0 : field(word, 10, 2);
    int64_t offset = is_scaled ? 8LL * field(word, 10, 12) : signed_field(word, 12, 9);
    transfer(word, field(word, 0, 5), operation, word >> 30 == 3 && operation < 2,
             mode == 1 ? 0 : offset, out);
    write_back(word, mode, offset, out);
}

/* An add or subtract of an extended register, a logical operation with a constant, or addvl. */
static bool computes_sp(uint32_t word)
{
    return (word & 0x3f20001f) == 0x0b20001f || (word & 0xffa0f81f) == 0x0420501f ||
           ((word & 0x1f80001f) == 0x1200001f && field(word, 29, 2) != 3);
}

static void describe_effects(uint32_t word, struct instruction *out)
{
    unsigned result = field(word, 0, 5);
    bool is_arithmetic = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
    if ((word & 0xbf800000) == 0x91000000) { /* add or subtract a constant */
        int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
        instruction_add_effect(out, EFFECT_SET, result, field(word, 5, 5),
                               field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && result != ARM64_SP &&
               field(word, 16, 5) != ARM64_SP) { /* mov */
        instruction_add_effect(out, EFFECT_SET, result, field(word, 16, 5), 0);
    } else if ((word & 0x3a000000) == 0x28000000) {
        describe_pair(word, out);
    } else if ((word & 0x3b200000) == 0x38000000 || (word & 0x3b000000) == 0x39000000) {
        describe_single(word, out);
    } else if (computes_sp(word) || (is_arithmetic && result != ARM64_SP)) {
        instruction_add_effect(out, EFFECT_CLOBBER, result, 0, 0);
    }
}

bool decode_arm64(struct cursor bytes, struct instruction *instruction)
{
    uint32_t word = cursor_u32(&bytes);
    bool sets_x8 = (word & 0x7fe0001f) == 0x52800008;
    *instruction = (struct instruction){
        sizeof word,
        .is_padding = word == 0xd503201f || (word & ~0xc0U) == 0xd503241f, /* nop, bti */
        .selects_clone = sets_x8 && (field(word, 5, 16) == 220 || field(word, 5, 16) == 435)};
    describe_flow(word, instruction);
    describe_effects(word, instruction);
    instruction->resists_probe = (word & 0x3f800000) == 0x08000000; /* exclusive access */
    bool is_adr = (word & 0x9f000000) == 0x10000000;
    if (is_adr || (word & 0x3b000000) == 0x18000000) { /* or the load of a literal */
        int64_t words = (int64_t)(field(word, 5, 19) ^ 1U << 18) - (1 << 18);
        instruction->names_address = true;
        instruction->distance = words * 4 + (is_adr ? field(word, 29, 2) : 0);
    }
    return !bytes.failed;
}
