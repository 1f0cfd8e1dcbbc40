#include "symbols/disassembly/targets.h"

static struct slot_target target_of(const struct binary *binary, const GElf_Shdr *relocations,
                                    const GElf_Rela *relocation)
{
    if (GELF_R_TYPE(relocation->r_info) == R_X86_64_RELATIVE)
        return (struct slot_target){.elf_vaddr = (uint64_t)relocation->r_addend};
    Elf_Scn *section = elf_getscn(binary->elf, relocations->sh_link);
    Elf_Data *symbols = section ? binary_data(binary, section) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!symbols || !gelf_getshdr(section, &header) ||
        !gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol) || !symbol.st_name)
        return (struct slot_target){0};
    return (struct slot_target){binary_string(binary, header.sh_link, symbol.st_name)};
}

struct slot_target binary_slot_target(const struct binary *binary, uint64_t slot_vaddr)
{
    static const char *const tables[] = {".rela.plt", ".rela.dyn"};
    GElf_Shdr header;
    /* Any other pointer is a variable, which may have changed since the program was loaded. */
    if (binary_machine(binary) != EM_X86_64 || !binary_section(binary, ".got", &header) ||
        slot_vaddr - header.sh_addr >= header.sh_size)
        return (struct slot_target){0};
    array_each(name, tables) {
        Elf_Scn *section = binary_section(binary, *name, &header);
        Elf_Data *data = section ? binary_data(binary, section) : NULL;
        GElf_Rela relocation;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
            if (relocation.r_offset == slot_vaddr)
                return target_of(binary, &header, &relocation);
    }
    return (struct slot_target){0};
}
