#include "symbols/image/embedded_elf.h"

#include "sys/foreign.h"

enum {
    SMALLEST_PAGE = 4096
};

static bool read_exactly(int fd, void *to, size_t size, uint64_t at, int *failure)
{
    ssize_t got = pread(fd, to, size, (off_t)at);
    error_keep_file_failure(failure, got < 0 ? errno : 0);
    return got == (ssize_t)size;
}

/* Linkers put the section headers last. 0 if no ELF file starts there. */
static uint64_t size_at(int fd, uint64_t base, int *failure)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!read_exactly(fd, &header, sizeof header, base, failure) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    return header.wide.e_ident[EI_CLASS] == ELFCLASS32
               ? header.narrow.e_shoff + header.narrow.e_shnum * sizeof(Elf32_Shdr)
               : header.wide.e_shoff + header.wide.e_shnum * sizeof(Elf64_Shdr);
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
