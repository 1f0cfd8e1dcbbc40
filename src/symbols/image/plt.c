/*
 * Linkers disagree on the order and the size of stubs, so each is decoded: it jumps through a slot
 * of the GOT, and the relocation of that slot says where to.
 */
#include "symbols/image/plt.h"

struct plt_stub {
    uint64_t file_off;
    uint32_t size;
    const char *target;
};

struct plt {
    const struct binary *binary;
    unsigned machine;
    uint64_t got; /* what %ebx holds in 32-bit x86 code */
    VEC(struct plt_stub) list;
    struct map by_slot;
};

static void stubs_fini(struct plt *stubs)
{
    vec_fini(&stubs->list);
    map_fini(&stubs->by_slot);
}

/* Perhaps endbr and bnd, or mold's load of an index, and then an indirect jmp. 0 if it is not. */
static uint64_t x86_slot(const struct plt *stubs, const uint8_t *code, size_t size,
                         uint64_t elf_vaddr)
{
    size_t at = code[0] == 0xf3 ? 4 : 0;
    at += code[at] == 0x41 ? 6 : code[at] == 0xf2;
    int32_t operand;
    if (at + 6 > size || code[at] != 0xff)
        return 0;
    memcpy(&operand, code + at + 2, sizeof operand);
    if (code[at + 1] == 0xa3)
        return stubs->got + (uint64_t)(int64_t)operand;
    if (code[at + 1] != 0x25)
        return 0;
    return stubs->machine == EM_386 ? (uint32_t)operand
                                    : elf_vaddr + at + 6 + (uint64_t)(int64_t)operand;
}

/* adrp x16, PAGE; ldr x17, [x16, #OFFSET] */
static uint64_t arm64_slot(const uint8_t *code, uint64_t elf_vaddr)
{
    uint32_t words[2];
    memcpy(words, code, sizeof words);
    if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3);
    pages = (pages ^ 1 << 20) - (1 << 20);
    return (elf_vaddr & ~0xfffULL) + (pages << 12) + (uint64_t)(words[1] >> 10 & 0xfff) * 8;
}

static int find_stubs(struct plt *stubs, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(stubs->binary, name, &header);
    const Elf_Data *data = section ? binary_data(stubs->binary, section) : NULL;
    if (!data || data->d_size < 8)
        return 0;
    const uint8_t *code = data->d_buf;
    bool is_arm = stubs->machine == EM_AARCH64;
    /* Stubs that never bind lazily are a jump and two bytes of padding. */
    bool is_short = !is_arm && code[0] == 0xff && code[6] == 0x66 && code[7] == 0x90;
    uint32_t size = is_short ? 8 : 16;
    for (size_t at = 0; at + size <= data->d_size; at += is_arm ? 4 : size) {
        uint64_t slot = is_arm ? arm64_slot(code + at, header.sh_addr + at)
                               : x86_slot(stubs, code + at, size, header.sh_addr + at);
        if (!slot)
            continue;
        TRY(map_put(&stubs->by_slot, slot, (uint32_t)stubs->list.len));
        TRY(vec_push(&stubs->list, (struct plt_stub){header.sh_offset + at, size}));
    }
    return 0;
}

static bool read_relocation(Elf_Data *data, bool has_addend, int index, GElf_Rela *relocation)
{
    if (has_addend)
        return gelf_getrela(data, index, relocation);
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}

static void find_targets(struct plt *stubs, Elf_Scn *section, const GElf_Shdr *header,
                         const struct symtab *table)
{
    Elf *elf = stubs->binary->elf;
    Elf_Scn *linked = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbols_header;
    Elf_Data *symbols =
        gelf_getshdr(linked, &symbols_header) ? binary_data(stubs->binary, linked) : NULL;
    Elf_Data *data = binary_data(stubs->binary, section);
    GElf_Rela relocation;
    for (int i = 0; data && read_relocation(data, header->sh_type == SHT_RELA, i, &relocation);
         i++) {
        uint32_t index = map_get(&stubs->by_slot, relocation.r_offset);
        if (index == MAP_NONE)
            continue;
        struct plt_stub *stub = &stubs->list.items[index];
        int number = (int)GELF_R_SYM(relocation.r_info);
        GElf_Sym symbol;
        uint64_t file_off;
        if (number && symbols && gelf_getsym(symbols, number, &symbol)) {
            stub->target = binary_string(stubs->binary, symbols_header.sh_link, symbol.st_name);
        } else if (binary_to_offset(stubs->binary, (uint64_t)relocation.r_addend, &file_off)) {
            /* An indirect function of the same file, such as libc's strlen. */
            const struct symbol *resolver = symtab_find(table, file_off);
            stub->target = resolver && resolver->start == file_off ? resolver->name : NULL;
        }
    }
}

int plt_add_names(struct binary *binary, struct symtab *table, struct arena *arena)
{
    GUARD(stubs_fini) struct plt stubs = {binary, binary_machine(binary)};
    if (stubs.machine != EM_X86_64 && stubs.machine != EM_386 && stubs.machine != EM_AARCH64)
        return 0;
    GElf_Shdr header;
    if (binary_section(binary, ".got.plt", &header) || binary_section(binary, ".got", &header))
        stubs.got = header.sh_addr;
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    array_each(name, sections)
        TRY(find_stubs(&stubs, *name));
    for (Elf_Scn *section = NULL; stubs.list.len && (section = elf_nextscn(binary->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL))
            find_targets(&stubs, section, &header, table);
    vec_each(stub, &stubs.list)
        if (stub->target && *stub->target && binary_admits_name(binary, stub->target))
            TRY(vec_push(&table->symbols,
                         (struct symbol){stub->file_off,
                                         arena_printf(arena, "%s@plt", stub->target), stub->size,
                                         1}));
    return 0;
}
