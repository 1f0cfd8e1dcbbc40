#include "stacks/native/rule.h"

#include "base/error.h"
#include "stacks/native/code_rows.h"
#include "stacks/native/go_frames.h"
#include "symbols/image/debug_file.h"

static const struct unwind_rule no_rule = {RULE_NONE};
static const struct unwind_rule root_rule = {RULE_ROOT};
static const struct unwind_rule lost_rule = {RULE_LOST};
static const struct unwind_rule planted_root_rule = {RULE_ROOT, .is_planted = true};

/* A binary's rules. */
struct image_rules {
    struct cfi_table tables[4]; /* .eh_frame and .debug_frame, then those of the debug file */
    size_t loaded;
    struct arena arena;
    VEC(const struct unwind_rule *) rules; /* most serve many instructions */
    struct map by_offset, by_content;
};

static void free_rules(struct image_rules *rules)
{
    array_each(table, rules->tables)
        cfi_table_fini(table);
    map_fini(&rules->by_offset);
    map_fini(&rules->by_content);
    vec_fini(&rules->rules);
    arena_fini(&rules->arena);
    free(rules);
}

static bool is_outermost(const struct cfi_row *row)
{
    return row->registers[row->return_register].kind == REGISTER_UNDEFINED;
}

/* Outside x86-64's red zone, a signal's frame overwrites the slot of a register once it is popped.
 */
static bool is_popped(const struct abi *abi, const struct cfi_row *row,
                      const struct register_rule *rule)
{
    return abi != &abi_x86_64 && rule->kind == REGISTER_AT_OFFSET && row->cfa.base == abi->sp &&
           !row->cfa.expression && !row->cfa.is_loaded && rule->number != abi->pc &&
           (int64_t)((uint64_t)row->cfa.offset + (uint64_t)rule->operand) < 0;
}

/* Finds or adds the rule with these bytes. NULL without memory. */
static const struct unwind_rule *intern(struct image_rules *rules, const struct unwind_rule *rule)
{
    size_t size = sizeof *rule + rule->register_count * sizeof *rule->registers;
    uint64_t hash = hash_bytes(HASH_START, rule, size);
    uint32_t index = map_get(&rules->by_content, hash);
    const struct unwind_rule *kept = index == MAP_NONE ? NULL : rules->rules.items[index];
    if (kept && kept->register_count == rule->register_count &&
        !memcmp((const char *)kept, (const char *)rule, size))
        return kept;
    kept = arena_copy(&rules->arena, rule, size);
    index = (uint32_t)rules->rules.len;
    return kept && !vec_push(&rules->rules, kept) && !map_put(&rules->by_content, hash, index)
               ? kept
               : NULL;
}

/* Completes `head` from the row. NULL without memory. */
static const struct unwind_rule *from_row(struct image_rules *rules, const struct cfi_row *row,
                                          const struct unwind_rule *head)
{
    if (is_outermost(row))
        return &root_rule;
    if (row->registers[row->return_register].kind == REGISTER_UNCHANGED &&
        row->return_register == head->abi->pc)
        return &no_rule;
    union {
        struct unwind_rule rule;
        char bytes[sizeof(struct unwind_rule) + ARCH_REGISTERS * sizeof(struct register_rule)];
    } made;
    struct unwind_rule *rule = &made.rule;
    memset(rule, 0, sizeof *rule); /* members are copied singly, so that padding stays zero */
    rule->kind = RULE_STEP;
    rule->check = head->check;
    rule->resumes = head->resumes;
    rule->abi = head->abi;
    rule->is_signal = row->is_signal_frame || head->is_signal;
    rule->is_planted = row->is_signal_frame;
    rule->knows_frame = head->knows_frame;
    rule->restores_sp = row->registers[head->abi->sp].kind > REGISTER_UNDEFINED;
    rule->follows_clone = head->follows_clone;
    rule->alternative = head->alternative;
    rule->cfa.base = row->cfa.base;
    rule->cfa.offset = row->cfa.offset;
    rule->cfa.expression = row->cfa.expression;
    rule->cfa.expression_size = row->cfa.expression_size;
    rule->cfa.is_loaded = row->cfa.is_loaded;
    rule->cfa.slot = row->cfa.slot;
    rule->return_register = row->return_register;
    array_each(saved, row->registers)
        if (saved->kind > REGISTER_UNDEFINED && !is_popped(head->abi, row, saved))
            rule->registers[rule->register_count++] = *saved;
    return intern(rules, rule);
}

static struct cursor bytes_of(const Elf_Data *data)
{
    return data ? (struct cursor){data->d_buf, data->d_size} : (struct cursor){""};
}

static struct cfi_table empty_table(const struct binary *binary, bool is_debug_frame)
{
    return (struct cfi_table){{""},
                              {""},
                              .address_size = gelf_getclass(binary->elf) == ELFCLASS32 ? 4 : 8,
                              .is_debug_frame = is_debug_frame};
}

static struct cfi_table load_eh_frame(const struct binary *binary)
{
    struct cfi_table table = empty_table(binary, false);
    vec_each(segment, &binary->segments) {
        if (segment->p_type == PT_GNU_EH_FRAME && !table.header.left) {
            table.header =
                bytes_of(binary_range(binary, segment->p_offset, segment->p_filesz, ELF_T_BYTE));
            table.header_vaddr = segment->p_vaddr;
        }
    }
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, ".eh_frame", &header);
    table.frames_vaddr = section ? header.sh_addr : cfi_frames_vaddr(&table);
    if (section)
        table.frames = bytes_of(binary_data(binary, section));
    /* Without section headers, the table is known to end only where its segment does. */
    vec_each(segment, &binary->segments) {
        uint64_t into = table.frames_vaddr - segment->p_vaddr;
        if (!section && table.frames_vaddr && !table.frames.left && segment->p_type == PT_LOAD &&
            into < segment->p_filesz)
            table.frames = bytes_of(binary_range(binary, segment->p_offset + into,
                                                 segment->p_filesz - into, ELF_T_BYTE));
    }
    return table;
}

static struct cfi_table load_debug_frame(const struct binary *binary)
{
    struct cfi_table table = empty_table(binary, true);
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, ".debug_frame", &header)
                           ?: binary_section(binary, ".zdebug_frame", &header);
    table.frames = bytes_of(section ? binary_decompressed_data(binary, section) : NULL);
    return table;
}

static struct cfi_table load_table(struct image *image, size_t index)
{
    bool in_debug_file = index >= 2;
    if (in_debug_file)
        debug_file_find(image);
    const struct binary *binary = in_debug_file ? image->binary->debug : image->binary;
    /* A debug file usually keeps only the header of .eh_frame. */
    if (!binary || binary_changed(binary) || (index == 2 && !binary_has(binary, ".eh_frame")))
        return (struct cfi_table){{""}, {""}};
    return index % 2 ? load_debug_frame(binary) : load_eh_frame(binary);
}

struct rule_lookup {
    struct image_rules *rules;
    struct image *image;
    struct code code;
};

static int find_row(struct rule_lookup *lookup, uint64_t elf_vaddr, struct cfi_row *row)
{
    struct image_rules *rules = lookup->rules;
    int found = 0;
    for (size_t i = 0; !found && i < ARRAY_LEN(rules->tables); i++) {
        if (i == rules->loaded)
            rules->tables[rules->loaded++] = load_table(lookup->image, i);
        found = cfi_find_row(&rules->tables[i], elf_vaddr, lookup->code.spent, row);
    }
    return found;
}

/*
 * makecontext() and its kin give a new stack a return address that no call left there. Such an
 * address leads to code that never returns.
 */
static int is_planted_root(struct rule_lookup *lookup, uint64_t file_off, uint64_t elf_vaddr)
{
    struct code *code = &lookup->code;
    if (code_follows_call(code, file_off) || code_is_entry(code, file_off))
        return false;
    struct cfi_row row;
    int found = find_row(lookup, elf_vaddr, &row);
    return found < 0 ? found : (found && is_outermost(&row)) || code_never_returns(code, file_off);
}

static const struct unwind_rule *from_rows(struct rule_lookup *lookup, const struct code_rows *rows)
{
    if (rows->is_root)
        return &root_rule;
    const struct unwind_rule *rule = &no_rule;
    for (size_t i = rows->count; rule && i-- > 0;) {
        const struct code_row *found = &rows->rows[i];
        rule = from_row(lookup->rules, &found->row,
                        &(struct unwind_rule){
                            .check = found->is_doubtful ? CHECK_PROOF : CHECK_CALL,
                            .abi = lookup->code.abi,
                            .knows_frame = found->knows_frame,
                            .follows_clone = rows->follows_clone,
                            .alternative = rule->kind == RULE_STEP ? rule : NULL,
                        });
    }
    return rule;
}

static const struct unwind_rule *from_code(struct rule_lookup *lookup, uint64_t file_off,
                                           bool is_call)
{
    struct code_rows rows;
    code_rows_find(&lookup->code, file_off, is_call, &rows);
    return from_rows(lookup, &rows);
}

static bool is_plain(const struct abi *abi, const struct cfi_row *row)
{
    return !row->cfa.expression && row->cfa.base == abi->sp &&
           row->cfa.offset == abi_call_bytes(abi);
}

/*
 * To reach an exception's handler, libgcc writes the handler's registers over those that its own
 * frame has saved, calls a hook for debuggers, and leaves by __builtin_eh_return(). A function that
 * uses that builtin saves register 0, which carries the exception.
 */
static bool is_overwritten(struct code *code, uint64_t file_off, bool is_call,
                           const struct cfi_row *row)
{
    struct code_path path;
    return row->registers[0].kind == REGISTER_AT_OFFSET && !row->is_signal_frame &&
           !binary_changed(code->image->binary) &&
           path_to_stack_switch(code, file_off + is_call, is_call, &path) == PATH_FOUND &&
           path.calls <= 1;
}

/*
 * Assembly often has an entry in the table but no rules, and some compilers' rules hold only at
 * calls. There the code has the last word.
 */
static const struct unwind_rule *from_table(struct rule_lookup *lookup, uint64_t file_off,
                                            uint64_t elf_vaddr, bool is_call,
                                            const struct cfi_row *row)
{
    const struct abi *abi = lookup->code.abi;
    const struct unwind_rule trusted = {.abi = abi, .knows_frame = true};
    if (is_overwritten(&lookup->code, file_off, is_call, row))
        return &lost_rule;
    /* The rules of glibc's _start cover a helper too. */
    if (!is_call && is_outermost(row) &&
        code_follows_entry(&lookup->code, file_off - row->offset_in_function, file_off))
        return from_code(lookup, file_off, false);
    bool is_suspect = row->is_bare ? is_plain(abi, row) : row->omits_epilogues && !is_call;
    if (!is_suspect || row->is_signal_frame || is_outermost(row) || row->cfa.expression ||
        row->return_register != abi->link ||
        (row->cfa.base != abi->sp && row->cfa.base != abi->fp) ||
        binary_changed(lookup->image->binary))
        return from_row(lookup->rules, row, &trusted);
    struct cfi_row first = *row;
    int found = row->is_bare ? 1 : find_row(lookup, elf_vaddr - row->offset_in_function, &first);
    if (found < 0)
        return NULL;
    struct code_rows rows;
    if (!code_rows_confirm(&lookup->code, file_off, is_call, row, found && is_plain(abi, &first),
                           &rows))
        return from_rows(lookup, &rows);
    rows.rows[rows.count++] = (struct code_row){*row, .knows_frame = true};
    return rows.follows_clone ? from_rows(lookup, &rows) : from_row(lookup->rules, row, &trusted);
}

/*
 * On arm64, glibc's _dl_runtime_resolve leaves the pair that the PLT pushed out of its frame, and
 * so has its return address above the CFA. The caller's stack pointer is above that pair.
 */
static void cover_return_address(struct cfi_row *row)
{
    enum {
        PAIR_BYTES = 16
    };
    const struct register_rule *returns = &row->registers[row->return_register];
    if (returns->kind != REGISTER_AT_OFFSET || returns->operand != PAIR_BYTES / 2 ||
        row->is_signal_frame || row->cfa.expression)
        return;
    row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + PAIR_BYTES);
    array_each(rule, row->registers)
        if (rule->kind == REGISTER_AT_OFFSET)
            rule->operand = (int64_t)((uint64_t)rule->operand - PAIR_BYTES);
    row->omits_epilogues = false; /* no call enters it, so its code would mislead */
}

/* glibc's arm64 assembly states how a routine was entered only after its landing pad. */
static int find_arm64_row(struct rule_lookup *lookup, uint64_t file_off, uint64_t elf_vaddr,
                          struct cfi_row *row)
{
    int found = find_row(lookup, elf_vaddr, row);
    struct instruction first;
    if (found > 0 && !row->offset_in_function && !row->is_bare && !row->is_signal_frame &&
        code_decode(&lookup->code, file_off, &first) && first.is_padding) {
        found = find_row(lookup, elf_vaddr + first.size, row);
        row->offset_in_function = 0;
    }
    if (found > 0)
        cover_return_address(row);
    return found;
}

static const struct unwind_rule *look_up(struct rule_lookup *lookup, uint64_t file_off,
                                         enum rule_wanted wanted)
{
    bool is_call = wanted == WANT_CALL;
    const struct binary *binary = lookup->image->binary;
    const struct abi *abi = lookup->code.abi;
    uint64_t elf_vaddr;
    if (!abi || !binary_to_vaddr(binary, file_off, &elf_vaddr))
        return &no_rule;
    if (wanted == WANT_SECOND_OPINION)
        return binary_changed(binary) ? &no_rule : from_code(lookup, file_off, false);
    const struct unwind_rule trusted = {.abi = abi, .knows_frame = true};
    struct cfi_row row;
    /* Go's DWARF does not say which functions switch stacks, nor where a stack ends. */
    struct unwind_rule in_go = go_frame_rule(lookup->image->binary, abi, elf_vaddr, is_call, &row);
    if (in_go.kind != RULE_NONE &&
        !code_signal_row(&lookup->code, file_off, is_call, &(struct cfi_row){0}))
        return in_go.kind == RULE_STEP   ? from_row(lookup->rules, &row, &in_go)
               : in_go.kind == RULE_ROOT ? &root_rule
                                         : &lost_rule;
    int found = abi_has_link_register(abi) ? find_arm64_row(lookup, file_off, elf_vaddr, &row)
                                           : find_row(lookup, elf_vaddr, &row);
    if (found < 0)
        return NULL;
    /* The byte before a planted return address belongs to some other function, or to none. */
    bool is_usual = found && !(is_call && row.is_last_byte);
    if ((!is_usual || abi_has_link_register(abi)) &&
        code_signal_row(&lookup->code, file_off, is_call, &row))
        return from_row(lookup->rules, &row, &trusted);
    if (is_usual)
        return from_table(lookup, file_off, elf_vaddr, is_call, &row);
    bool is_readable = !binary_changed(binary);
    int is_root = is_call && is_readable ? is_planted_root(lookup, file_off + 1, elf_vaddr + 1) : 0;
    if (is_root)
        return is_root < 0 ? NULL : &planted_root_rule;
    if (found)
        return from_table(lookup, file_off, elf_vaddr, is_call, &row);
    return is_readable ? from_code(lookup, file_off, is_call) : &no_rule;
}

/* NULL without memory. */
static const struct unwind_rule *find_or_add(struct image_rules *rules, struct image *image,
                                             uint64_t *spent, uint64_t key)
{
    uint32_t index = map_get(&rules->by_offset, key);
    if (index < rules->rules.len)
        return rules->rules.items[index];
    struct rule_lookup lookup = {rules, image};
    code_init(&lookup.code, image, spent);
    const struct unwind_rule *rule = look_up(&lookup, key / WANT_KINDS, key % WANT_KINDS);
    index = (uint32_t)rules->rules.len;
    return rule && !vec_push(&rules->rules, rule) && !map_put(&rules->by_offset, key, index) ? rule
                                                                                             : NULL;
}

const struct unwind_rule *rule_at(struct image *image, uint64_t *spent, uint64_t file_off,
                                  enum rule_wanted wanted)
{
    struct binary *binary = image->binary;
    if (!binary)
        return &no_rule;
    if (!binary->rules) {
        binary->rules = calloc(1, sizeof *binary->rules);
        binary->free_rules = free_rules;
    }
    const struct unwind_rule *rule =
        binary->rules ? find_or_add(binary->rules, image, spent, WANT_KINDS * file_off + wanted)
                      : NULL;
    error_keep_file_failure(binary->failure, rule ? 0 : ENOMEM);
    return rule ?: &no_rule;
}
