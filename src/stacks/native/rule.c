#include "stacks/native/rule.h"

#include "base/error.h"
#include "stacks/native/code_rows.h"
#include "symbols/image/debug_file.h"

static const struct unwind_rule no_rule = {RULE_NONE};
static const struct unwind_rule root_rule = {RULE_ROOT};
static const struct unwind_rule planted_root_rule = {RULE_ROOT, .is_planted = true};

void rule_cache_fini(struct rule_cache *cache)
{
    vec_fini(&cache->rules);
    arena_fini(&cache->arena);
}

void image_rules_fini(struct image_rules *rules)
{
    array_each(table, rules->tables)
        cfi_table_fini(table);
    map_fini(&rules->by_offset);
}

static bool is_outermost(const struct cfi_row *row)
{
    return row->registers[row->return_register].kind == REGISTER_UNDEFINED;
}

/* Completes `head` from the row. NULL without memory. */
static const struct unwind_rule *from_row(struct rule_cache *cache, const struct cfi_row *row,
                                          const struct unwind_rule *head)
{
    if (is_outermost(row))
        return &root_rule;
    if (row->registers[row->return_register].kind == REGISTER_UNCHANGED &&
        row->return_register == head->abi->pc)
        return &no_rule;
    struct register_rule changed[ARCH_REGISTERS];
    uint32_t count = 0;
    array_each(rule, row->registers)
        if (rule->kind > REGISTER_UNDEFINED && rule->number != head->abi->sp)
            changed[count++] = *rule;
    struct unwind_rule *rule =
        arena_alloc(&cache->arena, 1, sizeof *rule + count * sizeof *changed);
    if (!rule)
        return NULL;
    *rule = *head;
    rule->kind = RULE_STEP;
    rule->is_signal = row->is_signal_frame;
    rule->is_planted = row->is_signal_frame;
    rule->cfa = row->cfa;
    rule->return_register = row->return_register;
    rule->register_count = count;
    memcpy(rule->registers, changed, count * sizeof *changed);
    return rule;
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
        return empty_table(image->binary, false);
    return index % 2 ? load_debug_frame(binary) : load_eh_frame(binary);
}

struct rule_lookup {
    struct rule_cache *cache;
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
        found = cfi_find_row(&rules->tables[i], elf_vaddr, &lookup->cache->spent, row);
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

static const struct unwind_rule *from_code(struct rule_lookup *lookup, uint64_t file_off,
                                           bool is_call)
{
    struct code_rows rows;
    code_rows_find(&lookup->code, file_off, is_call, &rows);
    if (rows.is_root)
        return &root_rule;
    const struct unwind_rule *rule = &no_rule;
    for (size_t i = rows.count; rule && i-- > 0;) {
        const struct code_row *found = &rows.rows[i];
        rule = from_row(lookup->cache, &found->row,
                        &(struct unwind_rule){
                            .check = found->is_doubtful ? CHECK_PROOF : CHECK_CALL,
                            .abi = lookup->code.abi,
                            .knows_frame = found->knows_frame,
                            .follows_clone = rows.follows_clone,
                            .alternative = rule->kind == RULE_STEP ? rule : NULL,
                        });
    }
    return rule;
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
    struct cfi_row row;
    int found = find_row(lookup, elf_vaddr, &row);
    if (found < 0)
        return NULL;
    if (found && abi_has_link_register(abi))
        cover_return_address(&row);
    const struct unwind_rule trusted = {.abi = abi, .knows_frame = true};
    /* The byte before a planted return address belongs to some other function, or to none. */
    bool is_usual = found && !(is_call && row.is_last_byte);
    if ((!is_usual || abi_has_link_register(abi)) &&
        code_signal_row(&lookup->code, file_off, is_call, &row))
        return from_row(lookup->cache, &row, &trusted);
    if (is_usual)
        return from_row(lookup->cache, &row, &trusted);
    bool is_readable = !binary_changed(binary);
    int is_root = is_call && is_readable ? is_planted_root(lookup, file_off + 1, elf_vaddr + 1) : 0;
    if (is_root)
        return is_root < 0 ? NULL : &planted_root_rule;
    if (found)
        return from_row(lookup->cache, &row, &trusted);
    return is_readable ? from_code(lookup, file_off, is_call) : &no_rule;
}

static int find_or_add(struct rule_cache *cache, struct image_rules *rules, struct image *image,
                       uint64_t key, uint32_t *index)
{
    if ((*index = map_get(&rules->by_offset, key)) != MAP_NONE)
        return 0;
    struct rule_lookup lookup = {cache, rules, image};
    code_init(&lookup.code, image, &cache->spent);
    const struct unwind_rule *rule = look_up(&lookup, key / WANT_KINDS, key % WANT_KINDS);
    *index = (uint32_t)cache->rules.len;
    TRY(rule ? vec_push(&cache->rules, rule) : -ENOMEM);
    return map_put(&rules->by_offset, key, *index);
}

const struct unwind_rule *rule_at(struct rule_cache *cache, struct image_rules *rules,
                                  struct image *image, uint64_t file_off, enum rule_wanted wanted)
{
    if (!image->binary)
        return &no_rule;
    uint32_t index;
    int rc =
        rules ? find_or_add(cache, rules, image, WANT_KINDS * file_off + wanted, &index) : -ENOMEM;
    error_keep_file_failure(image->binary->failure, -rc);
    return rc < 0 ? &no_rule : cache->rules.items[index];
}
