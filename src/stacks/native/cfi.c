#include "stacks/native/cfi.h"

#include <dwarf.h>

#include "base/bounds.h"
#include "base/leb128.h"

enum {
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c, /* arm64's PAuth_LR; it has no operand */
    FREE_OPERATIONS = 4096,             /* of each search; enough for nearly any function */
    ROW_COPY_COST = 8,                  /* in operations */
};

/* A common information entry: what the functions that refer to it share. */
struct cie {
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    unsigned encoding; /* of its FDEs' addresses */
    bool has_augmentation_data, is_signal_frame;
    struct cursor instructions;
};

/* A frame description entry: the rules for one range of code. */
struct fde {
    struct cie cie;
    uint64_t start, size;
    struct cursor instructions;
};

struct fde_position {
    uint64_t start, offset;
};

void cfi_table_fini(struct cfi_table *table)
{
    vec_fini(&table->index);
}

uint64_t cfi_take_number(struct cursor *cursor, size_t size, bool is_signed)
{
    uint64_t bits = 0;
    cursor_copy(cursor, &bits, size);
    uint64_t sign = is_signed && size ? 1ULL << (8 * size - 1) : 0;
    return (bits ^ sign) - sign;
}

static unsigned take_byte(struct cursor *cursor)
{
    const uint8_t *byte = cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

static struct cursor take_block(struct cursor *cursor, uint64_t size)
{
    const char *start = cursor_take(cursor, size);
    return (struct cursor){start, start ? size : 0, cursor->failed};
}

/* The number of a DW_EH_PE_* encoding, without the base that it is relative to. */
static uint64_t take_encoded(const struct cfi_table *table, struct cursor *cursor,
                             unsigned encoding)
{
    bool is_signed = encoding & DW_EH_PE_signed;
    switch (encoding & 7) {
    case DW_EH_PE_absptr:
        return cfi_take_number(cursor, table->address_size, is_signed);
    case DW_EH_PE_uleb128:
        return cursor_leb(cursor, is_signed);
    case DW_EH_PE_udata2 ... DW_EH_PE_udata8:
        return cfi_take_number(cursor, 2U << ((encoding & 7) - DW_EH_PE_udata2), is_signed);
    default:
        cursor->failed = true;
        return 0;
    }
}

/* An address of code, from within the table's frames. */
static uint64_t take_address(const struct cfi_table *table, struct cursor *cursor,
                             unsigned encoding)
{
    uint64_t here = table->frames_vaddr + (uint64_t)(cursor->at - table->frames.at);
    uint64_t value = take_encoded(table, cursor, encoding);
    unsigned base = encoding & 0xf0;
    cursor->failed |= base && base != DW_EH_PE_pcrel;
    return base ? here + value : value;
}

struct cfi_entry {
    struct cursor body; /* after the id */
    bool is_cie;
    uint64_t cie_offset; /* of an FDE */
    uint64_t next_offset;
};

/* False at the end of the table. */
static bool read_entry(const struct cfi_table *table, uint64_t offset, struct cfi_entry *entry)
{
    struct cursor cursor = table->frames;
    cursor_take(&cursor, offset);
    uint64_t length = cursor_u32(&cursor);
    bool is_long = length == UINT32_MAX;
    length = is_long ? cursor_u64(&cursor) : length;
    uint64_t id_offset = table->frames.left - cursor.left;
    entry->body = take_block(&cursor, length);
    entry->next_offset = id_offset + length;
    uint64_t id = cfi_take_number(&entry->body, is_long && table->is_debug_frame ? 8 : 4, false);
    entry->is_cie = id == (!table->is_debug_frame ? 0 : is_long ? UINT64_MAX : UINT32_MAX);
    entry->cie_offset = table->is_debug_frame ? id : id_offset - id;
    return !entry->body.failed;
}

static bool read_augmentation(const struct cfi_table *table, const char *letters,
                              struct cursor data, struct cie *cie)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->encoding = take_byte(&data);
        else if (*letters == 'L')
            take_byte(&data);
        else if (*letters == 'P')
            take_encoded(table, &data, take_byte(&data));
        else if (*letters == 'S')
            cie->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* arm64's B key and tagged stacks */
            return false;
    }
    return !data.failed;
}

static bool read_cie(const struct cfi_table *table, uint64_t offset, struct cie *cie)
{
    enum {
        LONGEST_AUGMENTATION = 16
    };
    struct cfi_entry entry;
    if (!read_entry(table, offset, &entry) || !entry.is_cie)
        return false;
    struct cursor *body = &entry.body;
    unsigned version = take_byte(body);
    if (!memchr(body->at, '\0', min_u64(body->left, LONGEST_AUGMENTATION)))
        return false;
    const char *letters = cursor_text(body);
    if (version >= 4)
        cursor_take(body, 2); /* the sizes of an address and of a segment selector */
    *cie = (struct cie){.code_factor = cursor_uleb(body), .has_augmentation_data = *letters == 'z'};
    cie->data_factor = cursor_sleb(body);
    cie->return_register = version == 1 ? take_byte(body) : cursor_uleb(body);
    struct cursor data = take_block(body, cie->has_augmentation_data ? cursor_uleb(body) : 0);
    cie->instructions = *body;
    return !body->failed &&
           read_augmentation(table, letters + cie->has_augmentation_data, data, cie);
}

static bool read_fde(const struct cfi_table *table, struct cfi_entry entry, struct fde *fde)
{
    if (entry.is_cie || !read_cie(table, entry.cie_offset, &fde->cie))
        return false;
    fde->start = take_address(table, &entry.body, fde->cie.encoding);
    fde->size = take_encoded(table, &entry.body, fde->cie.encoding);
    if (fde->cie.has_augmentation_data)
        cursor_take(&entry.body, cursor_uleb(&entry.body));
    fde->instructions = entry.body;
    return !entry.body.failed;
}

/* Version 1, with the encodings that every linker uses: 32-bit offsets from the header itself. */
static bool has_usual_header(const struct cfi_table *table)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    return table->header.left >= 12 && !memcmp(table->header.at, usual, sizeof usual);
}

/* The header's 32-bit word at that position, as an address. */
static uint64_t header_address(const struct cfi_table *table, uint64_t word)
{
    struct cursor cursor = table->header;
    cursor_take(&cursor, 4 * word);
    return table->header_vaddr + cfi_take_number(&cursor, 4, true);
}

uint64_t cfi_frames_vaddr(const struct cfi_table *table)
{
    return has_usual_header(table) ? header_address(table, 1) + 4 : 0;
}

/* After three words the header has a sorted pair for each FDE: its code's address and its own. */
static uint64_t search_header(const struct cfi_table *table, uint64_t elf_vaddr)
{
    uint64_t low = 0;
    uint64_t count = (uint32_t)(header_address(table, 2) - table->header_vaddr);
    for (uint64_t high = min_u64(count, (table->header.left - 12) / 8); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (header_address(table, 3 + 2 * middle) <= elf_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header_address(table, 2 + 2 * low) - table->frames_vaddr : UINT64_MAX;
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(((const struct fde_position *)a)->start,
                   ((const struct fde_position *)b)->start);
}

static int build_index(struct cfi_table *table)
{
    struct cfi_entry entry;
    for (uint64_t offset = 0; read_entry(table, offset, &entry); offset = entry.next_offset) {
        struct fde fde;
        /* A linker leaves the FDEs of discarded functions at address 0. */
        if (read_fde(table, entry, &fde) && fde.start && fde.size)
            TRY(vec_push(&table->index, (struct fde_position){fde.start, offset}));
    }
    vec_sort(&table->index, compare_positions);
    return 0;
}

static int find_fde(struct cfi_table *table, uint64_t elf_vaddr, struct fde *fde)
{
    uint64_t offset;
    if (has_usual_header(table)) {
        offset = search_header(table, elf_vaddr);
    } else {
        bool is_first = !table->indexed;
        table->indexed = true;
        TRY(is_first ? build_index(table) : 0);
        size_t count = vec_count_up_to(&table->index, start, elf_vaddr);
        offset = count ? table->index.items[count - 1].offset : UINT64_MAX;
    }
    struct cfi_entry entry;
    return read_entry(table, offset, &entry) && read_fde(table, entry, fde) &&
           elf_vaddr - fde->start < fde->size;
}

/* The state of a table's instructions, which build the rows of a function one after another. */
struct cfi_program {
    const struct cfi_table *table;
    const struct cie *cie;
    struct cursor code;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial, remembered[LIMIT_UNWIND_STATES];
    size_t depth;
    bool has_restored; /* a register or a state, as the rules of an epilogue do */
    uint64_t operations, most_operations;
};

static void set_register(struct cfi_program *program, uint64_t number, struct register_rule rule)
{
    rule.number = (uint16_t)number;
    /* Vector and other registers play no part in finding a caller. */
    if (number < ARCH_REGISTERS)
        program->row->registers[number] = rule;
}

static int64_t take_factored(struct cfi_program *program, bool is_signed)
{
    return (int64_t)(cursor_leb(&program->code, is_signed) * (uint64_t)program->cie->data_factor);
}

static struct cursor take_expression(struct cfi_program *program)
{
    struct cursor expression = take_block(&program->code, cursor_uleb(&program->code));
    program->code.failed |= expression.left > LIMIT_UNWIND_EXPRESSION;
    return expression;
}

static bool run_register_operation(struct cfi_program *program, unsigned operation, uint64_t number)
{
    struct register_rule rule = {REGISTER_AT_OFFSET};
    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule.operand = take_factored(program, operation == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule.operand = (int64_t)(0 - (uint64_t)take_factored(program, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule.kind = REGISTER_IS_OFFSET;
        rule.operand = take_factored(program, operation == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_register:
        rule.kind = REGISTER_IN_REGISTER;
        rule.operand = (int64_t)cursor_uleb(&program->code);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        struct cursor expression = take_expression(program);
        rule.kind =
            operation == DW_CFA_expression ? REGISTER_AT_EXPRESSION : REGISTER_IS_EXPRESSION;
        rule.operand = (int64_t)expression.left;
        rule.expression = expression.at;
        break;
    }
    case DW_CFA_restore_extended:
        program->has_restored = true;
        rule = program->initial.registers[min_u64(number, ARCH_REGISTERS - 1)];
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        rule.kind = operation == DW_CFA_undefined ? REGISTER_UNDEFINED : REGISTER_UNCHANGED;
        break;
    default:
        return false;
    }
    set_register(program, number, rule);
    return true;
}

static void set_cfa_register(struct cfi_program *program)
{
    program->row->cfa.base = (uint32_t)min_u64(cursor_uleb(&program->code), ARCH_REGISTERS);
    program->row->cfa.expression = NULL;
}

static bool run_operation(struct cfi_program *program, unsigned operation)
{
    struct cursor *code = &program->code;
    struct cfa_rule *cfa = &program->row->cfa;
    switch (operation) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + 0x3f:
        program->location += (operation & 0x3f) * program->cie->code_factor;
        return true;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        program->location += cfi_take_number(code, 1U << (operation - DW_CFA_advance_loc1), false) *
                             program->cie->code_factor;
        return true;
    case DW_CFA_set_loc:
        program->location = take_address(program->table, code, program->cie->encoding);
        return true;
    case DW_CFA_offset ... DW_CFA_offset + 0x3f:
        return run_register_operation(program, DW_CFA_offset_extended, operation & 0x3f);
    case DW_CFA_restore ... DW_CFA_restore + 0x3f:
        return run_register_operation(program, DW_CFA_restore_extended, operation & 0x3f);
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        set_cfa_register(program);
        if (operation == DW_CFA_def_cfa_register)
            return true;
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_offset
                          ? (int64_t)cursor_uleb(code)
                          : take_factored(program, true);
        return true;
    case DW_CFA_def_cfa_expression: {
        struct cursor expression = take_expression(program);
        cfa->expression = expression.at;
        cfa->expression_size = (uint32_t)expression.left;
        return true;
    }
    case DW_CFA_remember_state:
        if (program->depth == LIMIT_UNWIND_STATES)
            return false;
        program->operations += ROW_COPY_COST;
        program->remembered[program->depth++] = *program->row;
        return true;
    case DW_CFA_restore_state:
        if (!program->depth)
            return false;
        program->has_restored = true;
        *program->row = program->remembered[--program->depth];
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        return true;
    case DW_CFA_nop:
    case DW_CFA_GNU_window_save: /* on arm64, the return address is signed from here on */
    case CFA_NEGATE_RA_STATE_WITH_PC:
        return true;
    default:
        return run_register_operation(program, operation, cursor_uleb(code));
    }
}

/* Stops before the first row that begins after the address. */
static bool run(struct cfi_program *program, struct cursor instructions, uint64_t elf_vaddr)
{
    if (instructions.left > LIMIT_UNWIND_PROGRAM)
        return false;
    for (program->code = instructions; program->code.left && program->location <= elf_vaddr;)
        if (!run_operation(program, take_byte(&program->code)) || program->code.failed ||
            ++program->operations > program->most_operations)
            return false;
    return true;
}

static bool is_padding(struct cursor instructions)
{
    static const char nops[16];
    return instructions.left <= sizeof nops && !memcmp(instructions.at, nops, instructions.left);
}

/* Runs the rest of the function's instructions. */
static bool restores_later(struct cfi_program *program)
{
    struct cfi_row *row = program->row;
    struct cfi_row later = *row;
    program->row = &later;
    run(program, program->code, UINT64_MAX);
    program->row = row;
    return program->has_restored;
}

int cfi_find_row(struct cfi_table *table, uint64_t elf_vaddr, uint64_t *spent, struct cfi_row *row)
{
    struct fde fde;
    int found = find_fde(table, elf_vaddr, &fde);
    if (found <= 0 || fde.cie.return_register >= ARCH_REGISTERS)
        return found < 0 ? found : 0;
    *row = (struct cfi_row){.cfa.base = ARCH_REGISTERS,
                            .return_register = (uint32_t)fde.cie.return_register,
                            .is_signal_frame = fde.cie.is_signal_frame,
                            .is_last_byte = elf_vaddr - fde.start == fde.size - 1,
                            .is_bare = is_padding(fde.instructions),
                            .offset_in_function = elf_vaddr - fde.start};
    struct cfi_program program = {table, &fde.cie, .location = fde.start, .row = row,
                                  .most_operations =
                                      *spent > LIMIT_UNWIND_WORK ? FREE_OPERATIONS : UINT64_MAX};
    bool is_read = run(&program, fde.cie.instructions, UINT64_MAX);
    program.initial = *row;
    is_read = is_read && run(&program, fde.instructions, elf_vaddr);
    /* Every compiler for x86 describes epilogues. For arm64, clang does so from version 15. */
    if (ARCH_HAS_LINK_REGISTER && is_read)
        row->omits_epilogues = !program.has_restored && !restores_later(&program);
    *spent += max_u64(program.operations, FREE_OPERATIONS) - FREE_OPERATIONS;
    return is_read && (row->cfa.expression || row->cfa.base < ARCH_REGISTERS);
}
