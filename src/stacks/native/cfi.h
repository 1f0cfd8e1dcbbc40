/*
 * DWARF call frame information: .eh_frame and .debug_frame. The tables are untrusted, so they are
 * read here, with fixed memory for each row; libdw allocates whatever a table asks for.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "stacks/native/arch.h"

/* How to find the value that a register had in the caller. */
struct register_rule {
    enum {
        REGISTER_UNCHANGED,
        REGISTER_UNDEFINED,
        REGISTER_AT_OFFSET,     /* saved at the CFA plus `operand` */
        REGISTER_IS_OFFSET,     /* equal to the CFA plus `operand` */
        REGISTER_IN_REGISTER,   /* held in register number `operand` */
        REGISTER_AT_EXPRESSION, /* these two expressions start with the CFA on their stack */
        REGISTER_IS_EXPRESSION,
        REGISTER_AT_REGISTER, /* saved at register `base` plus `operand`; never from a table */
    } kind;
    uint16_t number, base;
    int64_t operand; /* for an expression, its size */
    const char *expression;
};

/* The canonical frame address: the caller's stack pointer at the call. */
struct cfa_rule {
    uint32_t base; /* a register, unless there is an expression */
    uint32_t expression_size;
    int64_t offset;
    const char *expression;
    bool is_loaded; /* the offset is added to the word at base + slot; never from a table */
    int32_t slot;
};

struct cfi_row {
    struct cfa_rule cfa;
    struct register_rule registers[ARCH_REGISTERS];
    uint32_t return_register;
    bool is_signal_frame;
    bool is_last_byte; /* the address that was asked for ends its function */
    /* Its function's rules may hold only at calls, or only at the first instruction. */
    bool omits_epilogues, is_bare;
    uint64_t offset_in_function; /* of that address */
};

/* Set the members above `index`, zero the rest. The table borrows the sections' bytes. */
struct cfi_table {
    struct cursor frames, header; /* the section, and .eh_frame_hdr if there is one */
    uint64_t frames_vaddr, header_vaddr;
    unsigned address_size;
    bool is_debug_frame;

    VEC(struct fde_position) index; /* built only if the header cannot be searched */
    bool indexed;
};

void cfi_table_fini(struct cfi_table *table);
/*
 * Returns 1 with the row for that address, 0 if the table has no usable one, or -ENOMEM. A long
 * search adds to *spent, and gives up once that passes LIMIT_UNWIND_WORK.
 */
int cfi_find_row(struct cfi_table *table, uint64_t elf_vaddr, uint64_t *spent, struct cfi_row *row);
/* The address of .eh_frame according to its header; 0 if the header does not say. */
uint64_t cfi_frames_vaddr(const struct cfi_table *table);

/* A little-endian number of up to 8 bytes, sign-extended if `is_signed`. */
uint64_t cfi_take_number(struct cursor *cursor, size_t size, bool is_signed);
