#include "symbols/image/binary.h"

#include <sys/auxv.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/bounds.h"
#include "symbols/image/elf_limits.h"
#include "symbols/image/source.h"
#include "sys/foreign.h"

enum {
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
};

/* The arena is beside the binary, so that reading a const binary may use it. */
struct binary_with_arena {
    struct binary binary;
    struct arena arena;
};

static struct binary *binary_new(int fd, uint64_t size, int *failure)
{
    struct binary_with_arena *both = calloc(1, sizeof *both);
    if (!both)
        return NULL;
    both->binary = (struct binary){fd, .failure = failure, .size = size, .arena = &both->arena};
    elf_version(EV_CURRENT);
    return &both->binary;
}

void binary_close(struct binary *binary)
{
    while (binary) {
        struct binary *debug = binary->debug;
        if (binary->rules)
            binary->free_rules(binary->rules);
        debug_info_free(binary->source);
        elf_end(binary->elf);
        elf_end(binary->elf_of_file);
        arena_fini(binary->arena);
        fd_close(&binary->fd);
        vec_fini(&binary->segments);
        vec_fini(&binary->variables.symbols);
        free(binary->memory);
        free(binary);
        binary = debug;
    }
}

/* libelf reads and allocates on first use, and leaves the cause of a failure only in errno. */
#define CHECKED(binary, call)                                  \
    ({                                                         \
        errno = 0;                                             \
        __auto_type checked = (call);                          \
        if (!checked)                                          \
            error_keep_file_failure((binary)->failure, errno); \
        checked;                                               \
    })

Elf_Data *binary_data(const struct binary *binary, Elf_Scn *section)
{
    Elf_Data *data = CHECKED(binary, elf_getdata(section, NULL));
    return data && data->d_buf ? data : NULL;
}

/* libelf before 0.189 lacks zstd. Afterwards the section looks to libdw like any plain one. */
static Elf_Data *decompress_zstd(const struct binary *binary, Elf_Scn *section, GElf_Shdr *header,
                                 uint64_t size)
{
    Elf_Data *data = binary_data(binary, section);
    size_t skipped = gelf_fsize(binary->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data || data->d_size < skipped)
        return NULL;
    char *plain = arena_alloc(binary->arena, size + 1, 1);
    size_t got = plain ? ZSTD_decompress(plain, size, (const char *)data->d_buf + skipped,
                                         data->d_size - skipped)
                       : 0;
    if (!plain || ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation)
        error_keep_file_failure(binary->failure, ENOMEM);
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    if (!plain || got != size || !gelf_update_shdr(section, header))
        return NULL;
    data->d_buf = plain;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    return data;
}

Elf_Data *binary_decompressed_data(const struct binary *binary, Elf_Scn *section)
{
    size_t names = 0;
    GElf_Shdr header;
    if (elf_getshdrstrndx(binary->elf, &names) < 0 || !gelf_getshdr(section, &header))
        return NULL;
    GElf_Chdr packing;
    if (header.sh_flags & SHF_COMPRESSED && CHECKED(binary, gelf_getchdr(section, &packing)) &&
        packing.ch_type == COMPRESSED_WITH_ZSTD)
        return packing.ch_size <= elf_growth_limit(binary->size)
                   ? decompress_zstd(binary, section, &header, packing.ch_size)
                   : NULL;
    if (header.sh_flags & SHF_COMPRESSED && !CHECKED(binary, elf_compress(section, 0, 0) > 0))
        return NULL;
    /* A section in GNU's older form keeps its name, so a second try fails harmlessly. */
    if (after_prefix(binary_string(binary, names, header.sh_name) ?: "", ".zdebug"))
        CHECKED(binary, elf_compress_gnu(section, 0, 0) > 0);
    return binary_data(binary, section);
}

Elf_Data *binary_range(const struct binary *binary, uint64_t file_off, uint64_t size, Elf_Type type)
{
    return size ? CHECKED(binary, elf_getdata_rawchunk(binary->elf, (int64_t)file_off, size, type))
                : NULL;
}

const char *binary_string(const struct binary *binary, size_t section, size_t offset)
{
    return CHECKED(binary, elf_strptr(binary->elf, section, offset));
}

static void find_build_id(struct binary *binary, Elf_Data *data)
{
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

/* Modules have no segments, nor have the files of `perf inject --jit` before Linux 6.1. */
static int read_sections(struct binary *binary)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_NOTE && header.sh_size <= LIMIT_ELF_NOTES)
            find_build_id(binary, binary_data(binary, section));
        /* Of a module's sections of code, only the first has a place that is known. */
        if (binary->segments.len || !(header.sh_flags & SHF_EXECINSTR) || !header.sh_size)
            continue;
        binary->only_section = elf_ndxscn(section);
        TRY(vec_push(&binary->segments,
                     (GElf_Phdr){PT_LOAD, PF_X, header.sh_offset, header.sh_addr,
                                 .p_filesz = header.sh_size, .p_memsz = header.sh_size}));
    }
    return 0;
}

static struct binary *refuse(struct binary *binary, int code, int *failure)
{
    error_keep_file_failure(failure, code);
    binary_close(binary);
    errno = code;
    return NULL;
}

/* Returns the binary, or closes it and returns NULL. */
static struct binary *read_headers(struct binary *binary)
{
    int *failure = binary->failure;
    if (!binary->elf || elf_kind(binary->elf) != ELF_K_ELF)
        return refuse(binary, ENOEXEC, failure);
    if (elf_has_too_many_headers(binary))
        return refuse(binary, EFBIG, failure);
    /* libelf loads all section headers when the first is requested. */
    CHECKED(binary, gelf_getshdr(elf_getscn(binary->elf, 0), &(GElf_Shdr){0}));
    if (elf_is_too_large(binary))
        return refuse(binary, EFBIG, failure);
    bool ok = true;
    GElf_Phdr segment;
    for (int i = 0; ok && CHECKED(binary, gelf_getphdr(binary->elf, i, &segment)); i++) {
        if (segment.p_type == PT_NOTE)
            find_build_id(binary, binary_range(binary, segment.p_offset,
                                               min_u64(segment.p_filesz, LIMIT_ELF_NOTES),
                                               segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
        ok = vec_push(&binary->segments, segment) == 0;
    }
    if (ok && (!binary->segments.len || !binary->build_id_size))
        ok = read_sections(binary) == 0;
    return ok ? binary : refuse(binary, ENOMEM, failure);
}

struct binary *binary_open_fd(int fd, const struct stat *info, int *failure)
{
    struct binary *binary = binary_new(fd, (uint64_t)info->st_size, failure);
    if (!binary) {
        fd_close(&fd);
        return refuse(NULL, ENOMEM, failure);
    }
    binary->author = info->st_uid;
    binary->modified = info->st_mtim;
    if (elf_is_too_sparse(fd, binary->size))
        return refuse(binary, EFBIG, failure);
    binary->elf = CHECKED(binary, elf_begin(fd, ELF_C_READ, NULL));
    return read_headers(binary);
}

bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size)
{
    /* Before Linux 5.11 perf padded a short id with zeros, as `build_id` is. */
    return (size == binary->build_id_size || (size == BUILD_ID_BYTES && binary->build_id_size)) &&
           !memcmp(binary->build_id, id, size);
}

struct binary *binary_open_path(const char *path, int *failure)
{
    struct stat info;
    int fd = foreign_open(path, &info);
    return fd < 0 ? refuse(NULL, errno == EINVAL ? ENOEXEC : errno, failure)
                  : binary_open_fd(fd, &info, failure);
}

bool binary_is_excessive(const char *path, int *failure)
{
    struct binary *binary = binary_open_path(path, failure);
    bool is_excessive = !binary && errno == EFBIG;
    binary_close(binary);
    return is_excessive;
}

void binary_move_to_memory(struct binary *binary)
{
    char *copy = CHECKED(binary, malloc(binary->size));
    Elf *elf = copy && binary_read(binary, 0, copy, binary->size) && !binary_changed(binary)
                   ? CHECKED(binary, elf_memory(copy, binary->size))
                   : NULL;
    if (!elf) {
        free(copy);
        return;
    }
    elf_cntl(binary->elf, ELF_C_FDDONE);
    fd_close(&binary->fd);
    binary->elf_of_file = binary->elf;
    binary->elf = elf;
    binary->memory = copy;
}

struct binary *binary_open_memory(char *memory, size_t size, int *failure)
{
    struct binary *binary = memory ? binary_new(-1, size, failure) : NULL;
    if (!binary) {
        free(memory);
        return refuse(NULL, ENOMEM, failure);
    }
    binary->memory = memory;
    binary->elf = CHECKED(binary, elf_memory(memory, size));
    return read_headers(binary);
}

struct binary *binary_open_vdso(int *failure)
{
    const Elf64_Ehdr *header =
        (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    char *copy = malloc(size);
    return binary_open_memory(copy ? memcpy(copy, header, size) : NULL, size, failure);
}

bool binary_changed(const struct binary *binary)
{
    struct stat info;
    return binary->fd >= 0 && (!CHECKED(binary, fstat(binary->fd, &info) == 0) ||
                               info.st_mtim.tv_sec != binary->modified.tv_sec ||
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

bool binary_has_code_at(const struct binary *binary, uint64_t file_off)
{
    enum {
        LARGEST_PAGE = 65536
    };
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_off + LARGEST_PAGE > segment->p_offset &&
            file_off < segment->p_offset + segment->p_filesz)
            return true;
    return false;
}

void binary_address_by_vaddr(struct binary *binary)
{
    vec_each(segment, &binary->segments) {
        segment->p_offset = segment->p_vaddr;
        segment->p_filesz = segment->p_memsz;
    }
}

bool binary_read(const struct binary *binary, uint64_t file_off, void *to, size_t size)
{
    if (binary->fd >= 0)
        return CHECKED(binary, pread(binary->fd, to, size, (off_t)file_off) == (ssize_t)size);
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
            gelf_getshdr(section, header) ? binary_string(binary, names, header->sh_name) : NULL;
        if (own && streq(own, name))
            return section;
    }
    return NULL;
}

bool binary_admits_name(struct binary *binary, const char *name)
{
    if (binary->name_bytes > elf_growth_limit(binary->size))
        return false;
    binary->name_bytes += strlen(name);
    return true;
}

bool binary_has(const struct binary *binary, const char *name)
{
    GElf_Shdr header;
    return binary_section(binary, name, &header) && header.sh_type != SHT_NOBITS;
}

unsigned binary_machine(const struct binary *binary)
{
    GElf_Ehdr header;
    return gelf_getehdr(binary->elf, &header) ? header.e_machine : EM_NONE;
}
