#include "stacks/native/rule.h"

#include "base/error.h"
#include "symbols/image/binary.h"

struct image_rules {
    struct cfi_table eh_frame, debug_frame;
    bool eh_frame_loaded, debug_frame_loaded;
    struct map by_offset;
};

static const struct unwind_rule no_rule = {RULE_NONE};
static const struct unwind_rule root_rule = {RULE_ROOT};
static const struct unwind_rule sigreturn_rule = {RULE_SIGRETURN, true};

void rule_cache_fini(struct rule_cache *cache)
{
    vec_each(image, &cache->images) {
        cfi_table_fini(&image->eh_frame);
        cfi_table_fini(&image->debug_frame);
        map_fini(&image->by_offset);
    }
    vec_fini(&cache->images);
    vec_fini(&cache->rules);
    arena_fini(&cache->arena);
}

/* NULL without memory. */
static const struct unwind_rule *from_row(struct rule_cache *cache, const struct cfi_row *row)
{
    unsigned returns = row->registers[row->return_register].kind;
    if (returns == REGISTER_UNDEFINED)
        return &root_rule;
    if (returns == REGISTER_UNCHANGED && row->return_register == ARCH_PC)
        return &no_rule;
    struct register_rule changed[ARCH_REGISTERS];
    uint32_t count = 0;
    array_each(rule, row->registers)
        if (rule->kind > REGISTER_UNDEFINED && rule->number != ARCH_SP)
            changed[count++] = *rule;
    struct unwind_rule *rule =
        arena_alloc(&cache->arena, 1, sizeof *rule + count * sizeof *changed);
    if (!rule)
        return NULL;
    *rule = (struct unwind_rule){RULE_STEP, row->is_signal_frame, row->cfa, row->return_register,
                                 count};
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
    for (; binary && !table.frames.left; binary = binary->debug) {
        GElf_Shdr header;
        Elf_Scn *section = binary_section(binary, ".debug_frame", &header)
                               ?: binary_section(binary, ".zdebug_frame", &header);
        table.frames = bytes_of(section ? binary_decompressed_data(binary, section) : NULL);
    }
    return table;
}

static int find_row(struct image_rules *rules, const struct binary *binary, uint64_t elf_vaddr,
                    struct cfi_row *row)
{
    if (!rules->eh_frame_loaded && !binary_changed(binary))
        rules->eh_frame = load_eh_frame(binary);
    rules->eh_frame_loaded = true;
    int found = cfi_find_row(&rules->eh_frame, elf_vaddr, row);
    if (found)
        return found;
    if (!rules->debug_frame_loaded && !binary_changed(binary))
        rules->debug_frame = load_debug_frame(binary);
    rules->debug_frame_loaded = true;
    return cfi_find_row(&rules->debug_frame, elf_vaddr, row);
}

static bool in_section(const struct binary *binary, const char *name, uint64_t elf_vaddr)
{
    GElf_Shdr header;
    return binary_section(binary, name, &header) && elf_vaddr - header.sh_addr < header.sh_size;
}

/* Entry points and PLT stubs often have no table, but their frames are known. */
static const struct unwind_rule *without_table(struct rule_cache *cache,
                                               const struct binary *binary, uint64_t elf_vaddr)
{
    enum {
        ENTRY_BYTES = 128 /* the dynamic linker's entry, and _dl_start_user after it */
    };
    GElf_Ehdr header;
    if (gelf_getehdr(binary->elf, &header) && header.e_entry &&
        elf_vaddr - header.e_entry < ENTRY_BYTES)
        return &root_rule;
    if (!in_section(binary, ".plt", elf_vaddr) && !in_section(binary, ".plt.sec", elf_vaddr) &&
        !in_section(binary, ".plt.got", elf_vaddr) && !in_section(binary, ".iplt", elf_vaddr))
        return &no_rule;
    struct cfi_row stub = {{ARCH_SP, .offset = ARCH_HAS_LINK_REGISTER ? 0 : 8},
                           .return_register = ARCH_RA};
    if (!ARCH_HAS_LINK_REGISTER)
        stub.registers[ARCH_RA] = (struct register_rule){REGISTER_AT_OFFSET, ARCH_RA, -8};
    return from_row(cache, &stub);
}

static const struct unwind_rule *look_up(struct rule_cache *cache, struct image_rules *rules,
                                         const struct binary *binary, uint64_t file_off)
{
    uint64_t elf_vaddr;
    if (!binary_to_vaddr(binary, file_off, &elf_vaddr))
        return &no_rule;
    /* A return address is looked up one byte early, and the trampoline's is its first byte. */
    uint32_t code[2];
    if (ARCH_SIGNAL_REGISTERS && binary_read(binary, (file_off + 1) & ~3ULL, code, sizeof code) &&
        arch_is_sigreturn(code))
        return &sigreturn_rule;
    struct cfi_row row;
    int found = find_row(rules, binary, elf_vaddr, &row);
    if (found < 0)
        return NULL;
    return found ? from_row(cache, &row) : without_table(cache, binary, elf_vaddr);
}

static int find_or_add(struct rule_cache *cache, struct image *image, uint64_t file_off,
                       uint32_t *index)
{
    struct image_rules *rules = vec_reach(&cache->images, image->index);
    if (!rules)
        return -ENOMEM;
    if ((*index = map_get(&rules->by_offset, file_off)) != MAP_NONE)
        return 0;
    const struct unwind_rule *rule = look_up(cache, rules, image->binary, file_off);
    *index = (uint32_t)cache->rules.len;
    TRY(rule ? vec_push(&cache->rules, rule) : -ENOMEM);
    return map_put(&rules->by_offset, file_off, *index);
}

const struct unwind_rule *rule_at(struct rule_cache *cache, struct image *image, uint64_t file_off)
{
    if (!image->binary)
        return &no_rule;
    uint32_t index;
    int rc = find_or_add(cache, image, file_off, &index);
    error_keep_file_failure(image->binary->failure, -rc);
    return rc < 0 ? &no_rule : cache->rules.items[index];
}
