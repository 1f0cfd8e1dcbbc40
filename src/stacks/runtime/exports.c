#include "stacks/runtime/exports.h"

#include "stacks/native/arch.h"

struct search {
    const char *name;
    GElf_Sym found;
};

bool exports_may_have(const struct binary *binary, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section =
        binary_section(binary, ".dynstr", &header) ?: binary_section(binary, ".strtab", &header);
    const Elf_Data *names = section ? binary_data(binary, section) : NULL;
    return names && memmem(names->d_buf, names->d_size, name, strlen(name) + 1);
}

static bool visit_table(const struct binary *binary, const char *table, const char *prefix,
                        export_visitor *visit, void *context)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, table, &header);
    Elf_Data *data = section ? binary_data(binary, section) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = binary_string(binary, header.sh_link, symbol.st_name);
        if (name && symbol.st_shndx != SHN_UNDEF && after_prefix(name, prefix))
            visit(context, name, &symbol);
    }
    return data;
}

void exports_each(const struct binary *binary, const char *prefix, bool all, export_visitor *visit,
                  void *context)
{
    if (!visit_table(binary, ".dynsym", prefix, visit, context) || all)
        visit_table(binary, ".symtab", prefix, visit, context);
}

static void compare(void *context, const char *name, const GElf_Sym *symbol)
{
    struct search *search = context;
    if (streq(name, search->name))
        search->found = *symbol;
}

GElf_Sym exports_find(const struct binary *binary, const char *name)
{
    struct search search = {name};
    exports_each(binary, name, false, compare, &search);
    return search.found;
}

bool exports_read(const struct binary *binary, uint64_t elf_vaddr, void *to, size_t size)
{
    uint64_t file_off;
    memset(to, 0, size);
    if (binary_to_offset(binary, elf_vaddr, &file_off))
        return binary_read(binary, file_off, to, size);
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

bool exports_are_native(const struct binary *binary)
{
    return gelf_getclass(binary->elf) == ELFCLASS64 &&
           binary_machine(binary) == (ARCH_HAS_LINK_REGISTER ? EM_AARCH64 : EM_X86_64);
}
