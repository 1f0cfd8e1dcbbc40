#include "symbols/image/embedded_elf.h"

#include "sys/foreign.h"

enum {
    SMALLEST_PAGE = 4096,
    ENTRIES_READ = 128, /* of each table of headers; a linked file has a few dozen */
};

static bool read_exactly(int fd, void *to, size_t size, uint64_t at, int *failure)
{
    ssize_t got = pread(fd, to, size, (off_t)at);
    error_keep_file_failure(failure, got < 0 ? errno : 0);
    return got == (ssize_t)size;
}

/* A table of program headers or of section headers. */
struct header_table {
    uint64_t offset;
    unsigned count;
    bool is_narrow, of_sections;
};

union header_entries {
    Elf32_Phdr narrow_segments[ENTRIES_READ];
    Elf64_Phdr segments[ENTRIES_READ];
    Elf32_Shdr narrow_sections[ENTRIES_READ];
    Elf64_Shdr sections[ENTRIES_READ];
};

static uint64_t entry_end(struct header_table table, const union header_entries *all, size_t i)
{
    if (!table.of_sections)
        return table.is_narrow
                   ? (uint64_t)all->narrow_segments[i].p_offset + all->narrow_segments[i].p_filesz
                   : all->segments[i].p_offset + all->segments[i].p_filesz;
    if ((table.is_narrow ? all->narrow_sections[i].sh_type : all->sections[i].sh_type) ==
        SHT_NOBITS)
        return 0;
    return table.is_narrow
               ? (uint64_t)all->narrow_sections[i].sh_offset + all->narrow_sections[i].sh_size
               : all->sections[i].sh_offset + all->sections[i].sh_size;
}

/* Where the table ends, or the last thing that it describes. */
static uint64_t table_end(int fd, uint64_t base, struct header_table table, int *failure)
{
    size_t entry_size = table.of_sections
                            ? (table.is_narrow ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr))
                            : (table.is_narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr));
    uint64_t end = table.offset + table.count * entry_size;
    size_t count = min_u64(table.count, ENTRIES_READ);
    union header_entries entries;
    if (table.offset > LIMIT_EMBEDDED_ELF ||
        !read_exactly(fd, &entries, count * entry_size, base + table.offset, failure))
        return end;
    for (size_t i = 0; i < count; i++)
        end = max_u64(end, entry_end(table, &entries, i));
    return end;
}

/*
 * 0 if no ELF file starts there. Most linkers put the section headers last, but Go's puts them
 * first, patchelf appends segments, and sstrip leaves none.
 */
static uint64_t size_at(int fd, uint64_t base, int *failure)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!read_exactly(fd, &header, sizeof header, base, failure) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    struct header_table segments = {header.wide.e_phoff, header.wide.e_phnum};
    struct header_table sections = {header.wide.e_shoff, header.wide.e_shnum, .of_sections = true};
    if (header.wide.e_ident[EI_CLASS] == ELFCLASS32) {
        segments = (struct header_table){header.narrow.e_phoff, header.narrow.e_phnum, true};
        sections = (struct header_table){header.narrow.e_shoff, header.narrow.e_shnum, true, true};
    }
    return max_u64(table_end(fd, base, segments, failure), table_end(fd, base, sections, failure));
}

/* libelf cannot start at an offset in a file, so it gets a copy. */
static struct binary *open_at(int fd, uint64_t base, uint64_t size, int *failure)
{
    struct stat info;
    if (!size || size > LIMIT_EMBEDDED_ELF || fstat(fd, &info) < 0 ||
        base + size > (uint64_t)info.st_size)
        return NULL;
    char *copy = malloc(size);
    if (copy && !read_exactly(fd, copy, size, base, failure)) {
        free(copy);
        return NULL;
    }
    struct binary *binary = binary_open_memory(copy, size, failure);
    if (binary)
        binary->author = info.st_uid;
    return binary;
}

struct binary *embedded_elf_find(int container, uint64_t file_off, uint64_t *base,
                                 uint32_t *pages_left, int *failure)
{
    uint32_t before = *pages_left;
    for (*base = file_off - file_off % SMALLEST_PAGE; *base && *pages_left;
         *base -= SMALLEST_PAGE) {
        --*pages_left;
        uint64_t size = size_at(container, *base, failure);
        if (size <= file_off - *base)
            continue;
        struct binary *binary = open_at(container, *base, size, failure);
        if (!binary || !binary_has_code_at(binary, file_off - *base)) {
            binary_close(binary);
            return NULL;
        }
        *pages_left = before;
        return binary;
    }
    return NULL;
}

struct binary *embedded_elf_open_path(const char *path, int *failure)
{
    const char *mark = strrchr(path, EMBEDDED_ELF_MARK[0]);
    const char *offset = mark ? after_prefix(mark, EMBEDDED_ELF_MARK) : NULL;
    if (!offset)
        return NULL;
    struct path container;
    struct stat info;
    GUARD(fd_close)
    int fd = foreign_open(path_printf(&container, "%.*s", (int)(mark - path), path), &info);
    error_keep_file_failure(failure, fd < 0 ? errno : 0);
    uint64_t base = strtoull(offset, NULL, 16);
    return fd < 0 ? NULL : open_at(fd, base, size_at(fd, base, failure), failure);
}
