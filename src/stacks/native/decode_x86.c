#include "stacks/native/cfi.h"
#include "stacks/native/instruction.h"

/* The numbers that instructions use for registers. */
enum {
    X86_AX = 0,
    X86_SP = 4,
    X86_BP = 5,
    X86_NO_BASE = 16, /* the address is not one register plus a constant */
};

enum {
    MAP_0F = 0x100,
    MAP_OTHER = 0x200, /* three-byte opcodes and vector encodings, which have only a size here */
};

/*
 * What follows each opcode. '.' is nothing, 'm' a ModRM operand, and 'x' is not decoded. 'b', 'w'
 * and 'z' are immediates of 1, 2, and 2 or 4 bytes, which in capitals follow a ModRM operand. 'v'
 * is an immediate of the operand's size, 'o' an address, and 't' has an immediate only for `test`.
 */
static const char operand_forms[] = "mmmmbz..mmmmbz.xmmmmbz..mmmmbz.." /* 00 */
                                    "mmmmbzx.mmmmbzx.mmmmbzx.mmmmbzx." /* 20 */
                                    "................................" /* 40 */
                                    "..mmxxxxzZbB....bbbbbbbbbbbbbbbb" /* 60 */
                                    "BZBBmmmmmmmmmmmm..........x....." /* 80 */
                                    "oooo....bz......bbbbbbbbvvvvvvvv" /* a0 */
                                    "BBw.mmBZx.xx.b.xmmmmbb..mmmmmmmm" /* c0 */
                                    "bbbbbbbbzzxb....x.xx..tt......mm" /* e0 */
                                    "mmmmx.....x.xm.Bmmmmmmmmmmmmmmmm" /* 0f 00 */
                                    "mmmmxxxxmmmmmmmm......x.xxxxxxxx" /* 0f 20 */
                                    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0f 40 */
                                    "mmmmmmmmmmmmmmmmBBBBmmm.mmxxmmmm" /* 0f 60 */
                                    "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm" /* 0f 80 */
                                    "...mBmxx...mBmmmmmmmmmmmmmBmmmmm" /* 0f a0 */
                                    "mmBmBBBm........mmmmmmmmmmmmmmmm" /* 0f c0 */
                                    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0f e0 */;

struct x86_fields {
    struct cursor bytes;
    struct instruction *out;
    unsigned word; /* 8 or 4 */
    unsigned rex, opcode;
    bool short_operand, short_address, has_segment;
    bool resists_probe;
    unsigned reg, rm; /* `rm` is a register, or the base of an address */
    bool in_memory, is_absolute, is_relative;
    int64_t displacement, immediate;
};

static int64_t take_signed(struct x86_fields *x, size_t size)
{
    return size ? (int64_t)cfi_take_number(&x->bytes, size, true) : 0;
}

static unsigned take_byte(struct x86_fields *x)
{
    return (uint8_t)take_signed(x, 1);
}

/* Returns the byte after them. */
static unsigned take_prefixes(struct x86_fields *x)
{
    for (;;) {
        unsigned byte = take_byte(x);
        if (x->word == 8 && (byte & 0xf0) == 0x40)
            x->rex = byte;
        else if (byte == 0x66)
            x->short_operand = true;
        else if (byte == 0x67)
            x->short_address = true;
        else if (byte == 0x64 || byte == 0x65)
            x->has_segment = true;
        else if ((byte & 0xe7) == 0x26 || byte == 0xf0) /* the other segments, and lock */
            x->resists_probe = true;
        else if (byte != 0xf2 && byte != 0xf3)
            return byte;
    }
}

static int take_vector_opcode(struct x86_fields *x, unsigned escape)
{
    unsigned first = take_byte(x);
    unsigned map = escape == 0xc5 ? 1 : first & (escape == 0x62 ? 7 : 31);
    cursor_take(&x->bytes, escape == 0xc5 ? 0 : escape == 0xc4 ? 1 : 2);
    unsigned opcode = take_byte(x);
    x->opcode = MAP_OTHER;
    x->resists_probe = true; /* a kernel may take it for the plain instruction of that opcode */
    if (map == 1)
        return operand_forms[MAP_0F + opcode] == 'x' ? 'm' : operand_forms[MAP_0F + opcode];
    return map == 3 ? 'B' : map == 2 || map == 5 || map == 6 ? 'm' : 'x';
}

/* Returns its operand form. */
static int take_opcode(struct x86_fields *x)
{
    x->opcode = take_prefixes(x);
    /* In 32-bit code these three escapes are old instructions if a memory operand follows. */
    if ((x->opcode == 0xc4 || x->opcode == 0xc5 || x->opcode == 0x62) && x->bytes.left &&
        (x->word == 8 || (uint8_t)*x->bytes.at >= 0xc0))
        return take_vector_opcode(x, x->opcode);
    if (x->opcode == 0x0f)
        x->opcode = MAP_0F + take_byte(x);
    if (x->opcode != MAP_0F + 0x38 && x->opcode != MAP_0F + 0x3a)
        return operand_forms[x->opcode];
    int form = x->opcode == MAP_0F + 0x38 ? 'm' : 'B';
    x->opcode = MAP_OTHER;
    take_byte(x);
    return form;
}

static void take_modrm(struct x86_fields *x)
{
    unsigned modrm = take_byte(x);
    unsigned mod = modrm >> 6;
    unsigned base = modrm & 7;
    bool is_indexed = false;
    x->reg = (modrm >> 3 & 7) | (x->rex & 4) << 1;
    x->in_memory = mod != 3;
    x->bytes.failed |= x->in_memory && x->short_address && x->word == 4;
    x->is_relative = x->word == 8 && !mod && base == X86_BP;
    if (x->in_memory && base == X86_SP) {
        unsigned sib = take_byte(x);
        is_indexed = (sib >> 3 & 7) != X86_SP || x->rex & 2;
        base = sib & 7;
    }
    bool has_base = mod || base != X86_BP;
    x->is_absolute = !has_base && !is_indexed;
    x->displacement = take_signed(x, mod == 1 ? 1 : mod == 2 || !has_base ? 4 : 0);
    x->rm = base | (x->rex & 1) << 3;
    if (x->in_memory && (!has_base || is_indexed || x->has_segment || x->short_address))
        x->rm = X86_NO_BASE;
}

static size_t immediate_size(const struct x86_fields *x, int form)
{
    size_t usual = x->short_operand && !(x->rex & 8) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return x->rex & 8 ? 8 : usual;
    case 'o':
        return x->short_address ? x->word / 2 : x->word;
    case 't':
        return (x->reg & 7) > 1 ? 0 : x->opcode & 1 ? usual : 1;
    default:
        return 0;
    }
}

static void add(struct x86_fields *x, enum effect_kind kind, unsigned number, unsigned base,
                int64_t offset)
{
    static const uint8_t dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    instruction_add_effect(x->out, kind, x->word == 8 ? dwarf[number % ARRAY_LEN(dwarf)] : number,
                           x->word == 8 ? dwarf[base % ARRAY_LEN(dwarf)] : base, offset);
}

static void clobber(struct x86_fields *x, unsigned number)
{
    add(x, EFFECT_CLOBBER, number, 0, 0);
}

static void clobber_operand(struct x86_fields *x)
{
    if (!x->in_memory)
        clobber(x, x->rm);
}

static void move_sp(struct x86_fields *x, int64_t words)
{
    add(x, EFFECT_SET, X86_SP, X86_SP, words * x->word);
}

static void pop(struct x86_fields *x, unsigned number)
{
    add(x, EFFECT_LOAD, number, X86_SP, 0);
    if (number != X86_SP)
        move_sp(x, 1);
}

static unsigned register_in_opcode(const struct x86_fields *x)
{
    return (x->opcode & 7) | (x->rex & 1) << 3;
}

/* False if it is not one of the pushes and pops. */
static bool describe_stack_operation(struct x86_fields *x)
{
    switch (x->opcode) {
    case 0x50 ... 0x57:
        add(x, EFFECT_STORE, register_in_opcode(x), X86_SP, -(int64_t)x->word);
        __attribute__((fallthrough));
    case 0x68:
    case 0x6a:
    case 0x9c:
        move_sp(x, -1);
        return true;
    case 0x58 ... 0x5f:
        pop(x, register_in_opcode(x));
        return true;
    case 0x8f:
    case 0x9d:
        move_sp(x, 1);
        return true;
    case 0x60: /* pusha */
    case 0x61:
        move_sp(x, x->opcode == 0x60 ? -8 : 8);
        return true;
    case 0xc9: /* leave */
        add(x, EFFECT_SET, X86_SP, X86_BP, 0);
        pop(x, X86_BP);
        return true;
    default:
        return false;
    }
}

/* Other instructions that write a register are never used to compute a stack address. */
static void describe_arithmetic(struct x86_fields *x)
{
    bool is_word = x->word == 8 ? x->rex & 8 : !x->short_operand;
    bool is_followed = is_word && x->rm != X86_NO_BASE;
    unsigned operation = x->reg & 7;
    switch (x->opcode) {
    case 0x89:
        if (is_followed && x->in_memory)
            add(x, EFFECT_STORE, x->reg, x->rm, x->displacement);
        else if (is_followed)
            add(x, EFFECT_SET, x->rm, x->reg, 0);
        else
            clobber_operand(x);
        break;
    case 0x8b:
    case 0x8d:
        if (is_followed)
            add(x, x->opcode == 0x8b && x->in_memory ? EFFECT_LOAD : EFFECT_SET, x->reg, x->rm,
                x->displacement);
        else
            clobber(x, x->reg);
        break;
    case 0x81:
    case 0x83: /* operation 0 adds, 5 subtracts and 7 compares */
        if (is_word && !x->in_memory && (operation == 0 || operation == 5))
            add(x, EFFECT_SET, x->rm, x->rm, operation ? -x->immediate : x->immediate);
        else if (operation != 7)
            clobber_operand(x);
        break;
    case 0x87:
        clobber_operand(x);
        clobber(x, x->reg);
        break;
    case 0xb8 ... 0xbf:
        clobber(x, register_in_opcode(x));
        break;
    case 0xc1:
    case 0xc7:
        clobber_operand(x);
        break;
    case MAP_0F + 0x40 ... MAP_0F + 0x4f: /* cmov */
        clobber(x, x->reg);
        break;
    default: /* add, or, adc, sbb, and, sub and xor, in each direction */
        if (x->opcode < 0x38 && (x->opcode & 7) == 1)
            clobber_operand(x);
        else if (x->opcode < 0x38 && (x->opcode & 7) == 3)
            clobber(x, x->reg);
    }
}

static enum instruction_flow flow_of(const struct x86_fields *x)
{
    switch (x->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case MAP_0F + 0x80 ... MAP_0F + 0x8f:
        return FLOW_BRANCH;
    case 0xe9:
    case 0xeb:
        return FLOW_JUMP;
    case 0xe8:
        return FLOW_CALL;
    case 0xc2:
    case 0xc3:
        return FLOW_RETURN;
    case 0xcc:
    case 0xf4:
    case MAP_0F + 0x0b:
        return FLOW_TRAP;
    case 0xcd:
    case MAP_0F + 0x05:
        return FLOW_SYSTEM_CALL;
    case 0xff:
        if ((x->reg & 7) == 4)
            return x->is_absolute ? FLOW_LINKED_JUMP : FLOW_INDIRECT_JUMP;
        return (x->reg & 7) == 2 ? FLOW_INDIRECT_CALL : FLOW_NEXT;
    default:
        return FLOW_NEXT;
    }
}

static bool selects_clone(const struct x86_fields *x)
{
    bool sets_ax = ((x->opcode == 0xb0 || x->opcode == 0xb8) && !(x->rex & 1)) ||
                   (x->opcode == 0xc7 && !x->in_memory && x->rm == X86_AX);
    return sets_ax && (x->immediate == 435 || x->immediate == (x->word == 8 ? 56 : 120));
}

static bool decode(struct cursor bytes, unsigned word, struct instruction *instruction)
{
    bytes.left = min_u64(bytes.left, LONGEST_INSTRUCTION);
    struct x86_fields x = {bytes, instruction, word};
    int form = take_opcode(&x);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        take_modrm(&x);
    x.immediate = take_signed(&x, immediate_size(&x, form));
    if (form == 'x' || x.bytes.failed)
        return false;
    *instruction = (struct instruction){(unsigned)(bytes.left - x.bytes.left), flow_of(&x)};
    instruction->distance =
        (int64_t)(instruction->size + (uint64_t)(x.is_relative ? x.displacement : x.immediate));
    instruction->names_address = x.is_relative;
    instruction->resists_probe = x.resists_probe;
    instruction->is_padding = x.opcode == 0x90 || x.opcode == MAP_0F + 0x1f ||
                              (x.opcode == 0x8d && x.reg == x.rm && !x.displacement);
    instruction->selects_clone = selects_clone(&x);
    /* 32-bit code finds its own address by calling the next instruction. */
    if ((x.opcode == 0xe8 && !x.immediate && word == 4) || (x.opcode == 0xff && (x.reg & 7) == 6)) {
        instruction->flow = FLOW_NEXT;
        move_sp(&x, -1);
    } else if (!describe_stack_operation(&x)) {
        describe_arithmetic(&x);
    }
    return true;
}

bool decode_x86_64(struct cursor bytes, struct instruction *instruction)
{
    return decode(bytes, 8, instruction);
}

bool decode_i386(struct cursor bytes, struct instruction *instruction)
{
    return decode(bytes, 4, instruction);
}
