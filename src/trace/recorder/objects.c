#include "trace/recorder/objects.h"

#include "base/bounds.h"
#include "symbols/image/variables.h"
#include "trace/perfdata/waits.h"

enum {
    LOWEST_ADDRESS = 65536 /* below it, an argument is a descriptor or a flag */
};

void object_store_fini(struct object_store *store)
{
    map_fini(&store->seen);
}

/* A binary's segments keep their distances, so any of its code tells where its data are. */
static bool find_in_data(const struct mapping *mapping, uint64_t code, uint64_t addr,
                         uint64_t *elf_vaddr)
{
    const struct binary *binary = mapping->image->binary;
    if (!binary || !binary_to_vaddr(binary, mapping_offset(mapping, code), elf_vaddr))
        return false;
    *elf_vaddr += addr - code;
    return binary_has_data_at(binary, *elf_vaddr);
}

static int write_name(struct object_store *store, struct object_section header, struct image *image,
                      uint64_t elf_vaddr)
{
    const char *name;
    TRY(binary_variable_at(image, elf_vaddr, &name));
    if (!name)
        return 0;
    GUARD(buf_fini) struct buf section = {0};
    buf_add(&section, (const char *)&header, sizeof header);
    buf_add(&section, name, strnlen(name, LIMIT_STORED_NAME));
    buf_putc(&section, '\0');
    if (section.failed)
        return -ENOMEM;
    write_section(store->writer, SECTION_OBJECT, 0, section.data, section.len);
    return 0;
}

int object_store_add(struct object_store *store, const struct process *process, uint64_t addr,
                     struct call_stack stack)
{
    if (addr < LOWEST_ADDRESS || store->seen.len >= LIMIT_STORED_OBJECTS)
        return 0;
    uint64_t key = hash_word(hash_word(process->born + (uint32_t)process->pid) ^ addr);
    if (map_get(&store->seen, key) != MAP_NONE)
        return 0;
    const struct mapping *mapping = NULL;
    for (size_t i = 0; i < stack.count; i++) {
        uint64_t code = stack.frames[i].addr;
        if (stack.frames[i].kind != FRAME_USER ||
            (mapping && code >= mapping->start && code < mapping->end))
            continue;
        mapping = process_find(process, code);
        uint64_t elf_vaddr;
        if (!mapping || !find_in_data(mapping, code, addr, &elf_vaddr))
            continue;
        TRY(map_put(&store->seen, key, 0));
        return write_name(store, (struct object_section){addr, (uint32_t)process->pid},
                          mapping->image, elf_vaddr);
    }
    return 0;
}
