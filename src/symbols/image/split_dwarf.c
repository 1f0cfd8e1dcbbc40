#include "symbols/image/split_dwarf.h"

#include <dwarf.h>
#include <endian.h>
#include <stdio.h>

#include "symbols/image/dwarf_open.h"
#include "sys/foreign.h"

/* The sections that libdw gets for a unit, and then the one that only tally reads. */
enum unit_part {
    PART_INFO,
    PART_ABBREV,
    PART_STR_OFFSETS,
    PART_STR,
    PART_ADDR,
    PARTS_FOR_LIBDW,
    PART_RNGLISTS = PARTS_FOR_LIBDW,
    UNIT_PARTS,
};

static const struct {
    const char *name;
    uint32_t column; /* in a package's index; 0 if its units share the whole */
} part_kinds[UNIT_PARTS] = {
    {".debug_info", DW_SECT_INFO},
    {".debug_abbrev", DW_SECT_ABBREV},
    {".debug_str_offsets", DW_SECT_STR_OFFSETS},
    {".debug_str"},
    {".debug_addr"},
    {".debug_rnglists", DW_SECT_RNGLISTS},
};

struct unit_parts {
    struct cursor of[UNIT_PARTS];
};

struct split_files {
    const struct image *image;
    const struct binary *owner;
    struct cursor addresses, old_ranges; /* the owner's */
    struct unit_parts package;
    struct cursor package_index;
    VEC(struct binary *) binaries;
    VEC(Dwarf *) units;
    uint64_t bytes; /* of the .dwo files that have been read */
    struct arena arena;
};

static struct cursor section_bytes(struct split_files *files, const struct binary *binary,
                                   const char *name)
{
    const Elf_Data *data = dwarf_section(binary, name, &files->arena);
    return data ? (struct cursor){data->d_buf, data->d_size} : (struct cursor){0};
}

static struct binary *keep(struct split_files *files, struct binary *binary)
{
    if (!binary || vec_push(&files->binaries, binary) == 0)
        return binary;
    error_keep_file_failure(files->owner->failure, ENOMEM);
    binary_close(binary);
    return NULL;
}

static struct unit_parts read_parts(struct split_files *files, const struct binary *binary)
{
    struct unit_parts parts;
    for (size_t i = 0; i < UNIT_PARTS; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s.dwo", part_kinds[i].name);
        parts.of[i] = section_bytes(files, binary, name);
    }
    return parts;
}

static const char *symfs_of(const struct split_files *files)
{
    const struct search_paths *paths = files->image->binary->paths;
    return paths ? paths->symfs : "";
}

static bool open_package(struct split_files *files, const char *root, const char *beside)
{
    struct path path;
    const struct binary *package =
        keep(files,
             binary_open_path(path_printf(&path, "%s%s.dwp", root, beside), files->owner->failure));
    if (package) {
        files->package = read_parts(files, package);
        files->package_index = section_bytes(files, package, ".debug_cu_index");
    }
    return package;
}

struct split_files *split_files_new(const struct image *image, const struct binary *owner)
{
    struct split_files *files = calloc(1, sizeof *files);
    if (!files)
        return NULL;
    files->image = image;
    files->owner = owner;
    files->addresses = section_bytes(files, owner, ".debug_addr");
    files->old_ranges = section_bytes(files, owner, ".debug_ranges");
    struct path own;
    if (!open_package(files, symfs_of(files), image->identity.path) && owner->fd >= 0) {
        if (*descriptor_path(owner->fd, &own))
            open_package(files, "", own.text);
        else
            error_keep_file_failure(owner->failure, errno);
    }
    return files;
}

void split_files_free(struct split_files *files)
{
    if (!files)
        return;
    vec_each(unit, &files->units)
        dwarf_end(*unit);
    vec_each(binary, &files->binaries)
        binary_close(*binary);
    vec_fini(&files->units);
    vec_fini(&files->binaries);
    arena_fini(&files->arena);
    free(files);
}

/* Never ask libdw for a skeleton's sub-entry: that makes it open the .dwo. */
bool is_skeleton_unit(Dwarf_Die *unit)
{
    uint8_t type;
    return dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 &&
           type == DW_UT_skeleton;
}

static uint32_t u32_at(struct cursor table, uint64_t index)
{
    cursor_take(&table, index * sizeof(uint32_t));
    return cursor_u32(&table);
}

/* Narrows each of the package's sections to the unit's share. False if it lacks the unit. */
static bool find_in_package(struct cursor index, uint64_t id, struct unit_parts *parts)
{
    cursor_u32(&index); /* the version: 5, or 2 for DWARF 4, which has no range lists here */
    uint64_t columns = cursor_u32(&index);
    uint64_t rows = cursor_u32(&index);
    uint64_t slots = cursor_u32(&index);
    struct cursor ids = index;
    cursor_take(&index, slots * sizeof id);
    uint64_t slot = 0;
    while (!index.failed && slot < slots && cursor_u64(&ids) != id)
        slot++;
    uint64_t row = slot < slots ? u32_at(index, slot) : 0;
    cursor_take(&index, slots * sizeof(uint32_t));
    if (!row || row > rows || columns > DW_SECT_RNGLISTS)
        return false;
    for (size_t i = 0; i < UNIT_PARTS; i++) {
        if (!part_kinds[i].column)
            continue;
        uint64_t column = 0;
        while (column < columns && u32_at(index, column) != part_kinds[i].column)
            column++;
        struct cursor *part = &parts->of[i];
        cursor_take(part, u32_at(index, row * columns + column));
        part->left = column < columns
                         ? min_u64(part->left, u32_at(index, (rows + row) * columns + column))
                         : 0;
    }
    return true;
}

/* An ELF file with a placeholder for each section that libdw needs. */
static struct binary *open_shell(int *failure)
{
    enum {
        NAME_BYTES = 24
    };
    struct elf_shell {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2 + PARTS_FOR_LIBDW];
        char names[PARTS_FOR_LIBDW][NAME_BYTES];
    } *shell = calloc(1, sizeof *shell);
    if (!shell)
        return binary_open_memory(NULL, 0, failure);
    shell->header =
        (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
                      BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB, EV_CURRENT},
                     ET_DYN,
                     .e_version = EV_CURRENT,
                     .e_shoff = offsetof(struct elf_shell, sections),
                     .e_shentsize = sizeof(Elf64_Shdr),
                     .e_shnum = ARRAY_LEN(shell->sections),
                     .e_shstrndx = 1};
    uint64_t names = offsetof(struct elf_shell, names);
    shell->sections[1] = (Elf64_Shdr){NAME_BYTES - 1, SHT_STRTAB, .sh_offset = names,
                                      .sh_size = sizeof shell->names};
    for (uint32_t i = 0; i < PARTS_FOR_LIBDW; i++) {
        snprintf(shell->names[i], NAME_BYTES, "%s", part_kinds[i].name);
        shell->sections[2 + i] =
            (Elf64_Shdr){i * NAME_BYTES, SHT_PROGBITS, .sh_offset = names, .sh_size = 1};
    }
    return binary_open_memory((char *)shell, sizeof *shell, failure);
}

static Dwarf *open_parts(struct split_files *files, const struct unit_parts *parts)
{
    const struct binary *shell =
        parts->of[PART_INFO].left ? keep(files, open_shell(files->owner->failure)) : NULL;
    for (size_t i = 0; shell && i < PARTS_FOR_LIBDW; i++) {
        Elf_Data *data = binary_data(shell, elf_getscn(shell->elf, 2 + i));
        if (!data)
            return NULL;
        data->d_buf = (void *)parts->of[i].at;
        data->d_size = parts->of[i].left;
    }
    Dwarf *dwarf = shell ? dwarf_open(shell, &files->arena) : NULL;
    if (!dwarf || vec_push(&files->units, dwarf) == 0)
        return dwarf;
    error_keep_file_failure(files->owner->failure, ENOMEM);
    dwarf_end(dwarf);
    return NULL;
}

/* The part of one of the owner's sections that starts where an attribute of the skeleton says. */
static struct cursor from_base(struct cursor section, Dwarf_Die *skeleton, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &base);
    cursor_take(&section, base);
    return section;
}

static const struct split_unit *find_in_parts(struct split_files *files, struct unit_parts parts,
                                              Dwarf_Die *skeleton, uint64_t id, bool is_dwarf5)
{
    struct split_unit unit = {.entries = parts.of[PART_INFO], .is_dwarf5 = is_dwarf5};
    unit.addresses = parts.of[PART_ADDR] =
        from_base(files->addresses, skeleton, is_dwarf5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    unit.range_lists = is_dwarf5 ? parts.of[PART_RNGLISTS]
                                 : from_base(files->old_ranges, skeleton, DW_AT_GNU_ranges_base);
    dwarf_lowpc(skeleton, &unit.base_address);
    Dwarf *dwarf = open_parts(files, &parts);
    uint8_t type;
    uint64_t own;
    for (Dwarf_CU *cu = NULL;
         dwarf && dwarf_get_units(dwarf, cu, &cu, NULL, &type, &unit.die, NULL) == 0;) {
        if (type != DW_UT_split_compile ||
            dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &own, &unit.address_size, NULL) != 0 ||
            own != id)
            continue;
        /* dwarf_open() may have moved the section. */
        unit.entries.at = (const char *)unit.die.addr - dwarf_dieoffset(&unit.die);
        const struct split_unit *kept = arena_copy(&files->arena, &unit, sizeof unit);
        error_keep_file_failure(files->owner->failure, kept ? 0 : ENOMEM);
        return kept;
    }
    return NULL;
}

/* A program can have thousands of these files, so none stays open. */
static struct unit_parts read_dwo(struct split_files *files, const char *path)
{
    struct binary *dwo = files->bytes < LIMIT_DWO_BYTES
                             ? keep(files, binary_open_path(path, files->owner->failure))
                             : NULL;
    if (!dwo)
        return (struct unit_parts){0};
    struct unit_parts parts = read_parts(files, dwo);
    array_each(part, parts.of)
        files->bytes += part->left;
    elf_cntl(dwo->elf, ELF_C_FDDONE);
    fd_close(&dwo->fd);
    return parts;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute)) ?: "";
}

const struct split_unit *split_unit_find(struct split_files *files, Dwarf_Die *skeleton)
{
    Dwarf_Half version;
    uint64_t id;
    if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL) != 0)
        return NULL;
    bool is_dwarf5 = version >= 5;
    struct unit_parts packed = files->package;
    if (find_in_package(files->package_index, id, &packed))
        return find_in_parts(files, packed, skeleton, id, is_dwarf5);

    const char *name = text_attribute(skeleton, is_dwarf5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
    const char *folder = name[0] == '/' ? "" : text_attribute(skeleton, DW_AT_comp_dir);
    const char *own = files->image->identity.path;
    const char *symfs = symfs_of(files);
    struct path places[3];
    path_printf(&places[0], "%s/%s", folder, name);
    path_printf(&places[1], "%s%.*s%s", symfs, (int)(image_name(files->image) - own), own,
                basename(name));
    path_printf(&places[2], "%s/%s/%s", symfs, folder, name);
    const struct split_unit *unit = NULL;
    for (size_t i = 0; !unit && i < ARRAY_LEN(places) - !*symfs; i++) {
        struct unit_parts parts = read_dwo(files, places[i].text);
        errno = 0; /* the caller takes what is left there for a failure of libdw's */
        unit = find_in_parts(files, parts, skeleton, id, is_dwarf5);
    }
    return unit;
}
