#include "image/binary.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "sys/file.h"

void binary_close(struct binary *binary)
{
    while (binary) {
        struct binary *debug = binary->debug;
        elf_end(binary->elf);
        fd_close(&binary->fd);
        vec_fini(&binary->segments);
        free(binary->memory);
        free(binary);
        binary = debug;
    }
}

static void find_build_id(struct binary *binary, const GElf_Phdr *notes)
{
    Elf_Data *data =
        elf_getdata_rawchunk(binary->elf, (int64_t)notes->p_offset, min_u64(notes->p_filesz, 65536),
                             notes->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name;
    size_t value;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &value));) {
        const char *bytes = data->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != 4 ||
            memcmp(bytes + name, "GNU", 4) != 0)
            continue;
        binary->build_id_size = (uint8_t)min_u64(note.n_descsz, BUILD_ID_BYTES);
        memcpy(binary->build_id, bytes + value, binary->build_id_size);
    }
}

/* Takes the binary, and returns it or NULL. */
static struct binary *read_headers(struct binary *binary)
{
    bool ok = binary->elf && elf_kind(binary->elf) == ELF_K_ELF;
    GElf_Phdr segment;
    for (int i = 0; ok && gelf_getphdr(binary->elf, i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            find_build_id(binary, &segment);
        ok = vec_push(&binary->segments, segment) == 0;
    }
    if (ok)
        return binary;
    binary_close(binary);
    return NULL;
}

static struct binary *open_file(const char *path, struct stat *info)
{
    /* The path comes from another process: opening a device or a FIFO there could do anything. */
    if (stat(path, info) < 0 || !S_ISREG(info->st_mode))
        return NULL;
    struct binary *binary = calloc(1, sizeof *binary);
    if (!binary)
        return NULL;
    binary->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    elf_version(EV_CURRENT);
    if (binary->fd >= 0 && fstat(binary->fd, info) == 0 && S_ISREG(info->st_mode))
        binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
    binary->modified = info->st_mtim;
    return read_headers(binary);
}

struct binary *binary_open_path(const char *path)
{
    struct stat info;
    return open_file(path, &info);
}

static struct binary *open_if_same(const char *path, const struct file_identity *identity)
{
    struct stat info;
    struct binary *binary = open_file(path, &info);
    if (!binary)
        return NULL;
    /* Not the device: overlayfs and btrfs report another one to stat() than to the mapping. */
    if (identity->build_id_size
            ? binary->build_id_size == identity->build_id_size &&
                  !memcmp(binary->build_id, identity->build_id, binary->build_id_size)
            : info.st_ino == identity->inode)
        return binary;
    binary_close(binary);
    return NULL;
}

struct binary *binary_open(const struct file_identity *identity, pid_t pid, uint64_t start,
                           uint64_t end)
{
    struct path path;
    struct binary *binary = open_if_same(identity->path, identity);
    if (!binary)
        binary = open_if_same(path_printf(&path, "/proc/%d/root%s", pid, identity->path), identity);
    if (!binary)
        binary = open_if_same(path_printf(&path, "/proc/%d/exe", pid), identity);
    if (!binary)
        binary = open_if_same(
            path_printf(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end),
            identity);
    return binary;
}

struct binary *binary_open_vdso(void)
{
    const Elf64_Ehdr *header =
        (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    struct binary *binary = header ? calloc(1, sizeof *binary) : NULL;
    if (!binary)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    binary->fd = -1;
    binary->memory = malloc(size);
    elf_version(EV_CURRENT);
    if (binary->memory)
        binary->elf = elf_memory(memcpy(binary->memory, header, size), size);
    return read_headers(binary);
}

bool binary_changed(const struct binary *binary)
{
    struct stat info;
    return binary->fd >= 0 &&
           (fstat(binary->fd, &info) < 0 || info.st_mtim.tv_sec != binary->modified.tv_sec ||
            info.st_mtim.tv_nsec != binary->modified.tv_nsec);
}

bool binary_to_vaddr(const struct binary *binary, uint64_t file_off, uint64_t *elf_vaddr)
{
    vec_each(segment, &binary->segments) {
        if (segment->p_type == PT_LOAD && file_off - segment->p_offset < segment->p_filesz) {
            *elf_vaddr = file_off - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool binary_to_offset(const struct binary *binary, uint64_t elf_vaddr, uint64_t *file_off)
{
    vec_each(segment, &binary->segments) {
        if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz) {
            *file_off = elf_vaddr - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

bool binary_read(const struct binary *binary, uint64_t file_off, void *to, size_t size)
{
    if (binary->fd >= 0)
        return pread(binary->fd, to, size, (off_t)file_off) == (ssize_t)size;
    size_t whole = 0;
    const char *bytes = elf_rawfile(binary->elf, &whole);
    if (!bytes || file_off > whole || size > whole - file_off)
        return false;
    memcpy(to, bytes + file_off, size);
    return true;
}

Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(binary->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        const char *own =
            gelf_getshdr(section, header) ? elf_strptr(binary->elf, names, header->sh_name) : NULL;
        if (own && streq(own, name))
            return section;
    }
    return NULL;
}
