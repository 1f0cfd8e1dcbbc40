#include "stacks/native/rule.h"

#include <dwarf.h>

#include "base/bounds.h"
#include "io/shortage.h"
#include "stacks/native/arch.h"
#include "symbols/image/binary.h"

struct rules {
    struct arena arena;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* for .debug_frame, once it is needed */
    bool dwarf_tried;
    int64_t spare; /* of LIMIT_UNWIND_INDEX; once it is negative the tables are no longer used */
    struct map by_offset;
    VEC(const struct rule *) known;
};

static const struct rule no_rule = {RULE_NONE};
static const struct rule root_rule = {RULE_ROOT};
static const struct rule sigreturn_rule = {RULE_SIGRETURN, true};

void rules_free(struct rules *rules)
{
    if (!rules)
        return;
    dwarf_cfi_end(rules->eh_frame);
    dwarf_end(rules->dwarf);
    map_fini(&rules->by_offset);
    vec_fini(&rules->known);
    arena_fini(&rules->arena);
    free(rules);
}

static const struct rule *keep(struct rules *rules, const struct rule *head,
                               const struct save *saves)
{
    struct rule *rule =
        arena_alloc(&rules->arena, 1, sizeof *head + head->save_count * sizeof *saves);
    if (!rule || rules->arena.failed)
        return &no_rule;
    *rule = *head;
    memcpy(rule->saves, saves, head->save_count * sizeof *saves);
    return rule;
}

static struct expression copy_ops(struct rules *rules, const Dwarf_Op *ops, size_t count)
{
    return (struct expression){arena_copy(&rules->arena, ops, count * sizeof *ops), count};
}

static const struct rule *from_frame(struct rules *rules, Dwarf_Frame *frame)
{
    struct rule rule = {RULE_STEP};
    int return_register = dwarf_frame_info(frame, NULL, NULL, &rule.is_signal);
    Dwarf_Op *ops;
    size_t count;
    if (return_register < 0 || return_register >= ARCH_REGISTERS ||
        dwarf_frame_cfa(frame, &ops, &count) < 0 || !count || count > LIMIT_UNWIND_OPERATIONS)
        return &no_rule;
    rule.return_register = (uint32_t)return_register;
    if (count == 1 && ops->atom == DW_OP_bregx && ops->number < ARCH_REGISTERS) {
        rule.cfa_register = (uint32_t)ops->number;
        rule.cfa_offset = (int64_t)ops->number2;
    } else {
        rule.cfa = copy_ops(rules, ops, count);
    }

    struct save saves[ARCH_REGISTERS];
    for (int number = 0; number < ARCH_REGISTERS; number++) {
        Dwarf_Op room[3];
        if (number == ARCH_SP || dwarf_frame_register(frame, number, room, &ops, &count) < 0)
            continue;
        if (!count && ops && number == return_register)
            return &root_rule; /* "undefined", as against "unchanged" */
        if (!count)
            continue;
        if (count > LIMIT_UNWIND_OPERATIONS)
            return &no_rule;
        struct save *save = &saves[rule.save_count++];
        *save = (struct save){.number = (uint32_t)number};
        if (ops[0].atom == DW_OP_call_frame_cfa &&
            (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
            save->offset = count == 2 ? (int32_t)ops[1].number : 0;
        else
            save->expression = copy_ops(rules, ops, count);
    }
    return keep(rules, &rule, saves);
}

static Dwarf_CFI *debug_frame_of(struct rules *rules, const struct binary *binary)
{
    GElf_Shdr header;
    for (; binary && !rules->dwarf_tried && !rules->dwarf; binary = binary->debug)
        if (binary_section(binary, ".debug_frame", &header) ||
            binary_section(binary, ".zdebug_frame", &header))
            rules->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    rules->dwarf_tried = true;
    return rules->dwarf ? dwarf_getcfi(rules->dwarf) : NULL;
}

static bool in_section(const struct binary *binary, const char *name, uint64_t elf_vaddr)
{
    GElf_Shdr header;
    return binary_section(binary, name, &header) && elf_vaddr - header.sh_addr < header.sh_size;
}

/* The code that compilers and linkers leave without a table, but whose frame is known. */
static const struct rule *without_table(struct rules *rules, const struct binary *binary,
                                        uint64_t elf_vaddr)
{
    enum {
        ENTRY_BYTES = 128
    }; /* the dynamic linker's entry, with _dl_start_user after it */
    GElf_Ehdr header;
    if (gelf_getehdr(binary->elf, &header) && header.e_entry &&
        elf_vaddr - header.e_entry < ENTRY_BYTES)
        return &root_rule;
    if (!in_section(binary, ".plt", elf_vaddr) && !in_section(binary, ".plt.sec", elf_vaddr) &&
        !in_section(binary, ".plt.got", elf_vaddr) && !in_section(binary, ".iplt", elf_vaddr))
        return &no_rule;
    struct rule stub = {RULE_STEP, .cfa_register = ARCH_SP,
                        .cfa_offset = ARCH_HAS_LINK_REGISTER ? 0 : 8, .return_register = ARCH_RA,
                        .save_count = !ARCH_HAS_LINK_REGISTER};
    return keep(rules, &stub, &(struct save){ARCH_RA, -8});
}

/*
 * libdw keeps a slot for each register up to the largest number named, and a copy of them all for
 * each state that is remembered. It also indexes a table that has no index, as it searches it.
 */
static Dwarf_Frame *frame_at(struct rules *rules, Dwarf_CFI *table, uint64_t elf_vaddr)
{
    Dwarf_Frame *frame = NULL;
    if (!table || rules->spare < 0)
        return NULL;
    shortage_begin_ration(LIMIT_UNWIND_ROW + rules->spare);
    int rc = dwarf_cfi_addrframe(table, elf_vaddr, &frame);
    int64_t left = shortage_end_ration();
    rules->spare = left < rules->spare ? left : rules->spare;
    return rc == 0 ? frame : NULL;
}

static const struct rule *look_up(struct rules *rules, const struct binary *binary,
                                  uint64_t file_off)
{
    uint64_t elf_vaddr;
    if (!binary_to_vaddr(binary, file_off, &elf_vaddr))
        return &no_rule;
    /* A return address is looked up one byte early, and the trampoline's is its very start. */
    uint32_t code[2];
    if (ARCH_SIGNAL_REGISTERS && binary_read(binary, (file_off + 1) & ~3ULL, code, sizeof code) &&
        arch_is_sigreturn(code))
        return &sigreturn_rule;
    Dwarf_Frame *frame = frame_at(rules, rules->eh_frame, elf_vaddr);
    if (!frame)
        frame = frame_at(rules, debug_frame_of(rules, binary), elf_vaddr);
    if (!frame)
        return without_table(rules, binary, elf_vaddr);
    const struct rule *rule = from_frame(rules, frame);
    free(frame);
    return rule;
}

const struct rule *rule_at(struct image *image, uint64_t file_off)
{
    struct rules *rules = image->rules;
    if (!image->binary)
        return &no_rule;
    if (!rules) {
        rules = image->rules = calloc(1, sizeof *rules);
        if (!rules)
            return &no_rule;
        rules->spare = LIMIT_UNWIND_INDEX;
        rules->dwarf_tried = binary_changed(image->binary);
        rules->eh_frame = rules->dwarf_tried ? NULL : dwarf_getcfi_elf(image->binary->elf);
    }
    uint32_t index = map_get(&rules->by_offset, file_off);
    if (index < rules->known.len)
        return rules->known.items[index];
    const struct rule *rule = look_up(rules, image->binary, file_off);
    if (vec_push(&rules->known, rule) == 0)
        map_put(&rules->by_offset, file_off, (uint32_t)rules->known.len - 1);
    return rule;
}
