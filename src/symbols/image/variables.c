#include "symbols/image/variables.h"

bool binary_has_data_at(const struct binary *binary, uint64_t elf_vaddr)
{
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            elf_vaddr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

static int add_table(struct symtab *variables, struct binary *from, Elf_Scn *section,
                     size_t strings)
{
    Elf_Data *data = binary_data(from, section);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
            !symbol.st_size || symbol.st_size > UINT32_MAX)
            continue;
        const char *name = binary_string(from, strings, symbol.st_name);
        if (name && *name)
            TRY(vec_push(&variables->symbols,
                         (struct symbol){symbol.st_value, name, (uint32_t)symbol.st_size,
                                         .rank = name[0] != '_'}));
    }
    return 0;
}

static int add_tables(struct symtab *variables, struct binary *from)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; from && (section = elf_nextscn(from->elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            TRY(add_table(variables, from, section, header.sh_link));
    return 0;
}

int binary_variable_at(struct image *image, uint64_t elf_vaddr, const char **name)
{
    struct binary *binary = image->binary;
    *name = NULL;
    if (!binary->variables_loaded && !binary_changed(binary)) {
        binary->variables_loaded = true;
        TRY(binary_load_names(image)); /* which finds the debug file */
        int rc =
            add_tables(&binary->variables, binary->debug) ?: add_tables(&binary->variables, binary);
        symtab_sort(&binary->variables);
        TRY(rc);
    }
    const struct symbol *symbol = symtab_find(&binary->variables, elf_vaddr);
    *name = symbol ? symbol->name : NULL;
    return 0;
}
