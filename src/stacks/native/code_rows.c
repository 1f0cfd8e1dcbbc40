#include "stacks/native/code_rows.h"

#include "symbols/image/binary.h"

enum {
    STUB_BYTES = 16,
    ARM64_FIRST_STUB_BYTES = 32,
};

static void set_rule(struct cfi_row *row, unsigned number, struct register_rule rule)
{
    rule.number = (uint16_t)number;
    if (number < ARCH_REGISTERS)
        row->registers[number] = rule;
}

/* The row of a function that has moved the stack pointer down by `depth`, and saved nothing. */
static struct cfi_row plain_row(const struct abi *abi, int64_t depth)
{
    struct cfi_row row = {{abi->sp, .offset = depth + abi_call_bytes(abi)},
                          .return_register = abi->link};
    if (!abi_has_link_register(abi))
        set_rule(&row, abi->link,
                 (struct register_rule){REGISTER_AT_OFFSET, .operand = -(int64_t)abi->word});
    return row;
}

/* How far straight code moves the stack pointer down. False unless an instruction begins at `to`.
 */
static bool depth_after(struct code *code, uint64_t from, uint64_t to, int64_t *depth)
{
    struct instruction instruction;
    for (*depth = 0; from < to && code_decode(code, from, &instruction); from += instruction.size) {
        for (unsigned i = 0; i < instruction.effect_count; i++) {
            const struct register_effect *effect = &instruction.effects[i];
            if (effect->kind == EFFECT_SET && effect->number == code->abi->sp)
                *depth -= effect->offset;
        }
    }
    return from == to;
}

static struct cfi_row signal_row(const struct abi *abi, const struct signal_return *signal,
                                 int64_t depth)
{
    struct cfi_row row = {.return_register = abi->pc, .is_signal_frame = true};
    for (unsigned i = 0; i < signal->count; i++) {
        unsigned number = signal->numbers ? signal->numbers[i] : i;
        int64_t slot = depth + signal->context + (int64_t)i * abi->word;
        set_rule(&row, number,
                 (struct register_rule){REGISTER_AT_REGISTER, 0, (uint16_t)abi->sp, slot});
        if (number == abi->sp)
            row.cfa = (struct cfa_rule){abi->sp, .is_loaded = true, .slot = (int32_t)slot};
    }
    return row;
}

bool code_signal_row(struct code *code, uint64_t file_off, bool is_call, struct cfi_row *row)
{
    uint64_t pc = file_off + is_call;
    array_each(signal, code->abi->signal_returns) {
        for (unsigned into = is_call ? signal->size > 0 : signal->size; into-- > 0;) {
            struct cursor bytes = code_bytes(code, pc - into);
            int64_t depth;
            if (bytes.left >= signal->size && !memcmp(bytes.at, signal->code, signal->size) &&
                depth_after(code, pc - into, pc, &depth)) {
                *row = signal_row(code->abi, signal, depth);
                return true;
            }
        }
    }
    return false;
}

/* A stub that binds lazily pushes its index, and jumps to the section's first, which pushes more.
 */
static bool lazy_stub_row(struct code *code, uint64_t file_off, struct cfi_row *row)
{
    const struct abi *abi = code->abi;
    GElf_Shdr plt;
    if (!binary_section(code->image->binary, ".plt", &plt) ||
        file_off - plt.sh_offset >= plt.sh_size)
        return false;
    uint64_t into = file_off - plt.sh_offset;
    bool pushes_index = !abi_has_link_register(abi);
    uint64_t size = pushes_index ? STUB_BYTES : ARM64_FIRST_STUB_BYTES;
    int64_t depth = 0;
    if ((pushes_index || into < size) &&
        !depth_after(code, file_off - into % size, file_off, &depth))
        return false;
    /* A static program's first stub is like any other. */
    bool is_first = into < size && binary_has(code->image->binary, ".dynamic");
    *row = plain_row(abi, depth + (pushes_index && is_first ? abi->word : 0));
    return true;
}

static bool is_stub(const struct code *code, uint64_t file_off)
{
    static const char *const sections[] = {".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;
    array_each(name, sections)
        if (binary_section(code->image->binary, *name, &header) &&
            file_off - header.sh_offset < header.sh_size)
            return true;
    return false;
}

static void restore(struct cfi_row *row, unsigned number, struct path_value value)
{
    if (value.kind == VALUE_UNKNOWN || value.addend || path_value_is(value, number, 0))
        return;
    struct register_rule rule = {REGISTER_AT_REGISTER, 0, value.base, value.slot};
    if (value.kind == VALUE_SUM)
        rule = (struct register_rule){REGISTER_IN_REGISTER, .operand = value.base};
    else if (value.base == row->cfa.base && !row->cfa.is_loaded)
        rule = (struct register_rule){REGISTER_AT_OFFSET, .operand = value.slot - row->cfa.offset};
    set_rule(row, number, rule);
}

/* At a return, the registers are the caller's. */
struct code_row code_row_by_return(const struct code *code, const struct code_path *path,
                                   uint64_t file_off)
{
    const struct abi *abi = code->abi;
    struct path_value sp = path->registers[abi->sp];
    struct code_row found = {plain_row(abi, sp.addend)};
    found.row.cfa.base = sp.base;
    found.row.cfa.is_loaded = sp.kind == VALUE_LOADED;
    found.row.cfa.slot = sp.slot;
    for (unsigned number = 0; number < ABI_REGISTERS; number++)
        if (abi->preserved >> number & 1)
            restore(&found.row, number, path->registers[number]);
    restore(&found.row, abi->link, path_return_address(abi, path));
    /* A path that runs on into the next function returns from the depth of its last call. */
    bool may_have_run_on = !code_is_named(code, file_off) && sp.kind == VALUE_SUM &&
                           path_value_is(path->sp_at_call, sp.base, sp.addend);
    /* Any other register may point into another fiber's stack. */
    found.is_doubtful = may_have_run_on || (sp.base != abi->sp && sp.base != abi->fp);
    found.knows_frame = !found.is_doubtful;
    return found;
}

/* Where a path from the function's start has saved that register, relative to its first sp. */
static bool find_saved(const struct abi *abi, const struct code_path *path, unsigned number,
                       int64_t *offset)
{
    for (const struct path_store *store = path->stores; store < path->stores + path->store_count;
         store++) {
        *offset = store->address.addend;
        if (store->address.base == abi->sp && path_value_is(store->value, number, 0))
            return true;
    }
    return false;
}

static bool is_in_frame(const struct abi *abi, struct path_value value)
{
    return value.kind == VALUE_SUM && value.base == abi->sp && value.addend <= 0;
}

/* The frame pointer is preferred, since a loop or a callee may move the stack pointer. */
static bool row_by_entry(const struct abi *abi, const struct code_path *path, struct cfi_row *row)
{
    int64_t offset;
    bool has_frame_pointer = find_saved(abi, path, abi->fp, &offset) &&
                             path_value_is(path->registers[abi->fp], abi->sp, offset);
    unsigned base = has_frame_pointer ? abi->fp : abi->sp;
    if (!is_in_frame(abi, path->registers[base]))
        return false;
    *row = plain_row(abi, -(int64_t)path->registers[base].addend);
    row->cfa.base = base;
    /* On x86 the link's number is the pc's, which in a path stands for a realigned sp. */
    for (unsigned number = 0; number < ABI_REGISTERS; number++)
        if ((abi->preserved >> number & 1 || (number == abi->link && abi_has_link_register(abi))) &&
            find_saved(abi, path, number, &offset))
            set_rule(row, number,
                     (struct register_rule){REGISTER_AT_OFFSET,
                                            .operand = offset - abi_call_bytes(abi)});
    return true;
}

/*
 * To realign a frame of variable size, gcc keeps the CFA in a register, and later saves that below
 * the frame pointer. A path to a return cannot tell whether it has been saved yet.
 */
static bool row_by_realignment(const struct abi *abi, const struct code_path *path,
                               struct cfi_row *row)
{
    unsigned base = path_realigned_base(abi);
    struct path_value fp = path->registers[abi->fp];
    if (abi_has_link_register(abi) || path->sp_at_call.kind != VALUE_UNKNOWN ||
        fp.kind != VALUE_SUM || fp.base != base || path->registers[abi->sp].kind != VALUE_SUM ||
        path->registers[abi->sp].base != base)
        return false;
    *row = plain_row(abi, 0);
    for (const struct path_store *store = path->stores; store < path->stores + path->store_count;
         store++) {
        struct path_value value = store->value;
        if (value.kind != VALUE_SUM || store->address.base != base)
            continue;
        if (value.base == abi->sp)
            return false;
        if (!value.addend && abi->preserved >> value.base & 1)
            set_rule(row, value.base,
                     (struct register_rule){REGISTER_AT_REGISTER, 0, (uint16_t)abi->fp,
                                            (int64_t)store->address.addend - fp.addend});
    }
    for (row->cfa.base = 0; row->cfa.base < abi->pc; row->cfa.base++)
        if (path_value_is(path->registers[row->cfa.base], abi->sp, abi->word)) {
            row->cfa.offset = 0;
            return true;
        }
    return false;
}

static bool has_lost_link(const struct abi *abi, const struct code_path *path, bool is_call)
{
    int64_t offset;
    return abi_has_link_register(abi) && !find_saved(abi, path, abi->link, &offset) &&
           (is_call || !path_value_is(path->registers[abi->link], abi->link, 0));
}

static void add_by_entry(struct code *code, uint64_t file_off, bool is_call,
                         enum path_outcome returns, struct code_rows *rows)
{
    const struct abi *abi = code->abi;
    uint64_t start;
    struct code_path path;
    /* In a stripped file, a symbol with no size stretches over the functions that follow it. */
    bool is_named = code_named_start(code, file_off, &start) &&
                    !code_follows_entry(code, start, file_off) &&
                    path_to(code, start, file_off, &path) == PATH_FOUND;
    if (!is_named && (!code_inferred_start(code, file_off, &start) ||
                      path_to(code, start, file_off, &path) != PATH_FOUND))
        return;
    bool is_empty = path_value_is(path.registers[abi->sp], abi->sp, 0);
    bool is_lost = has_lost_link(abi, &path, is_call);
    /* A new thread and a fiber's trampoline have nowhere to return to. */
    rows->is_root = (path.has_cloned && returns != PATH_FOUND) ||
                    (is_lost && is_named && is_empty && returns == PATH_NONE);
    rows->follows_clone = path.has_cloned && !is_call && path.sp_at_call.kind == VALUE_UNKNOWN;
    struct cfi_row realigned;
    if (!is_call && row_by_realignment(abi, &path, &realigned)) {
        rows->rows[0] = (struct code_row){realigned, .knows_frame = is_named};
        rows->count = 1;
        return;
    }
    struct code_row *found = &rows->rows[rows->count];
    if (is_lost || !row_by_entry(abi, &path, &found->row))
        return;
    found->knows_frame = is_named;
    found->is_doubtful = is_empty && !is_named;
    rows->count++;
}

void code_rows_find(struct code *code, uint64_t file_off, bool is_call, struct code_rows *rows)
{
    *rows = (struct code_rows){code_is_entry(code, file_off), .rows = {{plain_row(code->abi, 0)}}};
    if (rows->is_root)
        return;
    if (!is_call && (is_stub(code, file_off) || lazy_stub_row(code, file_off, &rows->rows->row))) {
        rows->count = 1;
        return;
    }
    struct code_path path;
    enum path_outcome returns = path_to_return(code, file_off + is_call, is_call, &path);
    if (returns == PATH_FOUND)
        rows->rows[rows->count++] = code_row_by_return(code, &path, file_off);
    add_by_entry(code, file_off, is_call, returns, rows);
    if (rows->count == 2 && rows->rows[0].is_doubtful && !rows->rows[1].is_doubtful) {
        struct code_row doubtful = rows->rows[0];
        rows->rows[0] = rows->rows[1];
        rows->rows[1] = doubtful;
    }
}

/* What one path says of a table's row. */
struct row_opinion {
    enum {
        OPINION_NONE,
        OPINION_AGREES,
        OPINION_DIFFERS
    } kind;
    bool is_sure; /* the path has no call, which might never return */
    struct code_row found;
};

static bool restores(const struct cfi_row *row, unsigned number)
{
    return row->registers[number].kind != REGISTER_UNCHANGED;
}

static struct row_opinion ask_return(struct code *code, uint64_t file_off, bool is_call,
                                     const struct cfi_row *table)
{
    const struct abi *abi = code->abi;
    struct code_path path;
    if (path_to_return(code, file_off + is_call, is_call, &path) != PATH_FOUND)
        return (struct row_opinion){OPINION_NONE};
    struct code_row found = code_row_by_return(code, &path, file_off);
    const struct cfi_row *row = &found.row;
    if (found.is_doubtful || row->cfa.is_loaded)
        return (struct row_opinion){OPINION_NONE};
    bool differs = (row->cfa.base == table->cfa.base && row->cfa.offset != table->cfa.offset) ||
                   (table->cfa.base == abi->fp && !restores(row, abi->fp)) ||
                   (row->cfa.base == abi->fp && !restores(table, abi->fp));
    return (struct row_opinion){differs ? OPINION_DIFFERS : OPINION_AGREES,
                                path.sp_at_call.kind == VALUE_UNKNOWN, found};
}

static struct row_opinion ask_entry(struct code *code, uint64_t file_off, bool is_call,
                                    const struct cfi_row *table, bool *follows_clone)
{
    const struct abi *abi = code->abi;
    struct code_path path;
    struct row_opinion opinion = {OPINION_NONE, .found.knows_frame = true};
    if (path_to(code, file_off - table->offset_in_function, file_off, &path) != PATH_FOUND ||
        has_lost_link(abi, &path, is_call) || !row_by_entry(abi, &path, &opinion.found.row))
        return opinion;
    opinion.is_sure = path.sp_at_call.kind == VALUE_UNKNOWN;
    *follows_clone = path.has_cloned && table->is_bare && opinion.is_sure && !is_call;
    struct path_value base = path.registers[table->cfa.base];
    if (path_value_is(base, abi->sp, abi_call_bytes(abi) - (int64_t)(int32_t)table->cfa.offset))
        opinion.kind = OPINION_AGREES;
    else if (is_in_frame(abi, base) || path_value_is(base, abi->fp, 0) ||
             (table->cfa.base == abi->sp && !restores(table, abi->fp)))
        opinion.kind = OPINION_DIFFERS;
    return opinion;
}

/* Whether arm64 code lies between the last pop of an epilogue and a tail call. */
static bool precedes_tail_call(struct code *code, uint64_t file_off)
{
    enum {
        REACH = 32 /* bytes, each way */
    };
    struct instruction instruction;
    int64_t depth = 0;
    uint64_t end = file_off;
    while (code_decode(code, end, &instruction) && instruction.flow == FLOW_NEXT &&
           end - file_off < REACH)
        end += instruction.size;
    if (!code_decode(code, end, &instruction) || !depth_after(code, file_off, end, &depth) || depth)
        return false;
    if (instruction.flow != FLOW_INDIRECT_JUMP &&
        !(instruction.flow == FLOW_JUMP &&
          code_starts_function(code, end + (uint64_t)instruction.distance)))
        return false;
    for (uint64_t at = file_off; !depth && file_off - at < REACH;) {
        at -= instruction.size;
        if (!code_decode(code, at, &instruction) || instruction.flow != FLOW_NEXT ||
            !depth_after(code, at, file_off, &depth))
            return false;
    }
    return depth < 0;
}

bool code_rows_confirm(struct code *code, uint64_t file_off, bool is_call,
                       const struct cfi_row *table, bool starts_plain, struct code_rows *rows)
{
    *rows = (struct code_rows){0};
    struct row_opinion back = ask_return(code, file_off, is_call, table);
    struct row_opinion forth = {OPINION_NONE};
    /* Only a thread that has just been cloned can fail to take a sure path to a return. */
    if (starts_plain && (!back.is_sure || abi_has_link_register(code->abi)))
        forth = ask_entry(code, file_off, is_call, table, &rows->follows_clone);
    bool prefers_entry = forth.kind && !back.is_sure &&
                         (forth.is_sure || forth.kind == OPINION_AGREES || !back.kind);
    const struct row_opinion *best = prefers_entry ? &forth : &back;
    if (best->kind == OPINION_DIFFERS)
        rows->rows[rows->count++] = best->found;
    else if (!best->kind && abi_has_link_register(code->abi) && precedes_tail_call(code, file_off))
        rows->rows[rows->count++] = (struct code_row){plain_row(code->abi, 0)};
    else if (!best->kind && table->is_bare)
        code_rows_find(code, file_off, is_call, rows);
    if (!best->kind && table->is_bare && !rows->count)
        rows->rows[rows->count++] = (struct code_row){*table, .is_doubtful = true};
    return !rows->count;
}

bool code_never_returns(struct code *code, uint64_t file_off)
{
    struct code_path path;
    return path_to_return(code, file_off, code_follows_call(code, file_off), &path) == PATH_NONE;
}
