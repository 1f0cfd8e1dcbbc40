#include "symbols/image/dwarf_open.h"

#include <gelf.h>

static bool holds_strings(const char *section)
{
    static const char names[][16] = {"debug_str", "debug_line_str", "debug_info", "debug_types"};
    array_each(name, names)
        if (section && strstr(section, *name))
            return true;
    return false;
}

/* libdw 0.188 hands out, and reads, a string that runs past the end of its section. */
Dwarf *dwarf_open_terminated(Elf *elf, struct arena *arena)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL); /* which unpacks the sections */
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; dwarf && (section = elf_nextscn(elf, section));) {
        Elf_Data *data =
            gelf_getshdr(section, &header) && holds_strings(elf_strptr(elf, names, header.sh_name))
                ? elf_getdata(section, NULL)
                : NULL;
        if (!data || !data->d_buf || !data->d_size || !((char *)data->d_buf)[data->d_size - 1])
            continue;
        char *longer = arena_alloc(arena, data->d_size + 1, 1);
        if (!longer) {
            dwarf_end(dwarf);
            return NULL;
        }
        longer[data->d_size] = '\0';
        data->d_buf = memcpy(longer, data->d_buf, data->d_size);
    }
    return dwarf;
}
