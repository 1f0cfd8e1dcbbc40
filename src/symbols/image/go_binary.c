/* Finds Go's table of functions in an ELF file, and what the runtime's moduledata adds to it. */
#include "symbols/image/binary.h"
#include "symbols/image/go_table.h"

/* Positions in the runtime's moduledata, in words. */
enum {
    MODULE_NAMES = 1,
    MODULE_TEXT = 22,
    /* New versions of Go insert members before `gofunc`, so each later place is tried. */
    MODULE_FIRST_DATA = 38,
    MODULE_WORDS = 48,
};

struct section {
    struct cursor bytes;
    uint64_t elf_vaddr;
};

static struct section section_named(const struct binary *binary, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, name, &header);
    const Elf_Data *data = section ? binary_data(binary, section) : NULL;
    return data ? (struct section){{data->d_buf, data->d_size}, header.sh_addr}
                : (struct section){{""}};
}

/* An external linker merges a position-independent program's table into another section. */
static bool find_table(const struct binary *binary, struct go_table *table, struct section *found)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    array_each(name, homes) {
        for (*found = section_named(binary, *name); found->bytes.left >= 8;) {
            if (go_table_parse(table, found->bytes))
                return true;
            cursor_take(&found->bytes, 4);
            found->elf_vaddr += 4;
        }
    }
    return false;
}

/* lld leaves the addresses in a position-independent program to its relocations. */
static bool relocate_module(const struct binary *binary, uint64_t table_vaddr,
                            uint64_t module[MODULE_WORDS])
{
    struct cursor relocations = section_named(binary, ".rela.dyn").bytes;
    struct cursor rest = relocations;
    Elf64_Rela first;
    do
        cursor_copy(&rest, &first, sizeof first);
    while (!rest.failed && (uint64_t)first.r_addend != table_vaddr);
    if (rest.failed)
        return false;
    memset(module, 0, MODULE_WORDS * sizeof *module);
    for (Elf64_Rela each; relocations.left >= sizeof each;) {
        cursor_copy(&relocations, &each, sizeof each);
        uint64_t index = (each.r_offset - first.r_offset) / sizeof *module;
        if (index < MODULE_WORDS)
            module[index] = (uint64_t)each.r_addend;
    }
    return true;
}

/* It begins with the addresses of the table and of the table's names. */
static bool find_module(const struct binary *binary, const struct go_table *table,
                        struct section home, uint64_t module[MODULE_WORDS])
{
    static const char *const homes[] = {".go.module", ".noptrdata"};
    size_t word = gelf_getclass(binary->elf) == ELFCLASS32 ? 4 : 8;
    uint64_t names = home.elf_vaddr + (uint64_t)(table->names.at - home.bytes.at);
    array_each(name, homes) {
        for (struct cursor bytes = section_named(binary, *name).bytes; bytes.left >= word;) {
            module[0] = cursor_word(&bytes, word);
            if (module[0] != home.elf_vaddr)
                continue;
            struct cursor rest = bytes;
            for (size_t i = 1; i < MODULE_WORDS; i++)
                module[i] = cursor_word(&rest, word);
            if (module[MODULE_NAMES] == names)
                return true;
        }
    }
    return word == 8 && relocate_module(binary, home.elf_vaddr, module) &&
           module[MODULE_NAMES] == names;
}

static void find_data(const struct binary *binary, struct go_table *table,
                      const uint64_t module[MODULE_WORDS])
{
    static const char *const homes[] = {".gopclntab", ".rodata", ".data.rel.ro"};
    array_each(name, homes) {
        struct section section = section_named(binary, *name);
        for (size_t i = MODULE_FIRST_DATA; i < MODULE_WORDS; i++) {
            table->data = section.bytes;
            if (cursor_take(&table->data, module[i] - section.elf_vaddr) &&
                go_table_data_fits(table))
                return;
        }
    }
    table->data = (struct cursor){""};
}

const struct go_table *go_table_of(struct binary *binary, bool wants_inlines)
{
    if (!binary->go_searched && !binary_has(binary, ".go.buildinfo") &&
        !binary_has(binary, ".gopclntab"))
        binary->go_searched = binary->go_inlines_searched = true;
    if (wants_inlines ? binary->go_inlines_searched : binary->go_searched)
        return binary->go;
    binary->go_searched = true;
    binary->go_inlines_searched = wants_inlines;
    struct go_table table;
    struct section home;
    if (binary_changed(binary) || !find_table(binary, &table, &home))
        return binary->go;
    uint64_t module[MODULE_WORDS];
    if ((wants_inlines || !table.text) && find_module(binary, &table, home, module)) {
        table.text = module[MODULE_TEXT];
        if (wants_inlines)
            find_data(binary, &table, module);
    }
    if (table.text)
        binary->go = arena_copy(binary->arena, &table, sizeof table);
    error_keep_file_failure(binary->failure, table.text && !binary->go ? ENOMEM : 0);
    return binary->go;
}
