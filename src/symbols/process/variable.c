#include "symbols/process/variable.h"

#include "symbols/image/variables.h"

/* False if the address is in none of the binary's segments. */
static bool to_vaddr(const struct mapping *code, uint64_t addr, uint64_t *elf_vaddr)
{
    const struct binary *binary = code->image->binary;
    const GElf_Phdr *text = NULL;
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < variable_offset(code, code->end) &&
            code->file_off < segment->p_offset + segment->p_filesz)
            text = segment;
    if (!text)
        return false;
    *elf_vaddr = variable_offset(code, addr) - text->p_offset + text->p_vaddr;
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && *elf_vaddr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

int variable_find(const struct mapping *code, uint64_t addr, struct symbol **variable,
                  uint64_t *within)
{
    *variable = NULL;
    uint64_t elf_vaddr;
    if (code->image->kind != IMAGE_FILE || !code->image->binary ||
        !to_vaddr(code, addr, &elf_vaddr))
        return 0;
    const char *name;
    TRY(binary_variable_at(code->image, elf_vaddr, &name));
    *variable = name ? symtab_find(&code->image->binary->variables, elf_vaddr) : NULL;
    *within = *variable ? elf_vaddr - (*variable)->start : 0;
    return 0;
}
