#include "symbols/image/elf_limits.h"

#include <endian.h>

#include "base/bounds.h"

bool elf_is_too_sparse(int fd, uint64_t size)
{
    uint64_t holes = 0;
    for (off_t at = 0; size > LIMIT_ELF_HOLES && holes <= LIMIT_ELF_HOLES;) {
        off_t hole = lseek(fd, at, SEEK_HOLE);
        if (hole < 0 || (uint64_t)hole >= size)
            break;
        at = lseek(fd, hole, SEEK_DATA);
        holes += (at > hole ? (uint64_t)at : size) - (uint64_t)hole;
        if (at <= hole)
            break;
    }
    return holes > LIMIT_ELF_HOLES;
}

uint64_t elf_growth_limit(uint64_t size)
{
    return LIMIT_ELF_GROWTH_BASE + LIMIT_ELF_GROWTH * min_u64(size, UINT64_MAX >> 16);
}

/* Not through gelf_getchdr(), which reads the whole section. */
static uint64_t size_in_header(const struct binary *binary, uint64_t file_off)
{
    bool is_big = elf_getident(binary->elf, NULL)[EI_DATA] == ELFDATA2MSB;
    union {
        Elf32_Chdr narrow;
        Elf64_Chdr wide;
    } packing = {.wide = {0}};
    if (gelf_getclass(binary->elf) == ELFCLASS32) {
        binary_read(binary, file_off, &packing, sizeof packing.narrow);
        return is_big ? be32toh(packing.narrow.ch_size) : le32toh(packing.narrow.ch_size);
    }
    binary_read(binary, file_off, &packing, sizeof packing.wide);
    return is_big ? be64toh(packing.wide.ch_size) : le64toh(packing.wide.ch_size);
}

/* Of a section in either form of compression; 0 for any other. */
static uint64_t decompressed_size(const struct binary *binary, const GElf_Shdr *header,
                                  size_t names)
{
    if (header->sh_flags & SHF_COMPRESSED)
        return size_in_header(binary, header->sh_offset);
    const char *name = binary_string(binary, names, header->sh_name);
    struct __attribute__((packed)) {
        char magic[4];
        uint64_t size;
    } older;
    return name && after_prefix(name, ".z") &&
                   binary_read(binary, header->sh_offset, &older, sizeof older) &&
                   memcmp(older.magic, "ZLIB", 4) == 0
               ? be64toh(older.size)
               : 0;
}

static bool has_packed_names(Elf *elf, size_t names)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_getscn(elf, names), &header) && (header.sh_flags & SHF_COMPRESSED);
}

bool elf_has_too_many_headers(const struct binary *binary)
{
    size_t segments = 0;
    size_t sections = 0;
    elf_getphdrnum(binary->elf, &segments);
    elf_getshdrnum(binary->elf, &sections);
    return segments > LIMIT_ELF_SEGMENTS || sections > LIMIT_ELF_SECTIONS;
}

bool elf_is_too_large(const struct binary *binary)
{
    Elf *elf = binary->elf;
    uint64_t size = binary->size;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    if (has_packed_names(elf, names))
        return true;
    uint64_t stored = 0;
    uint64_t decompressed = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        /* libelf refuses a section that is larger than the file. */
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
            header.sh_size > size)
            continue;
        stored += header.sh_size;
        if (stored > 2 * size ||
            __builtin_add_overflow(decompressed, decompressed_size(binary, &header, names),
                                   &decompressed) ||
            decompressed > elf_growth_limit(size))
            return true;
    }
    return false;
}
