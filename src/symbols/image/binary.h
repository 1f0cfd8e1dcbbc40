/*
 * An image's ELF file, held open or in memory, so that it can be deleted or replaced without harm.
 * It is read, not mapped: a file that shrinks cannot raise SIGBUS.
 *
 * Whatever cannot be opened or read counts as absent. If the cause is a shortage or a bad disk, its
 * errno is also kept in *failure, which must outlast the binary.
 */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/error.h"
#include "symbols/image/image.h"

#define BINARY_EXCESSIVE "its holes, segments or sections are beyond tally's limits for an ELF file"

/* Where a reader of recordings looks for files, besides the usual places. Never NULL strings. */
struct search_paths {
    const char *symfs; /* goes before each recorded path; may be "" */
    const char *cache; /* perf's build-id cache */
};

struct binary {
    int fd;
    Elf *elf;
    int *failure;
    uint64_t size;
    uint64_t name_bytes; /* the total length of the symbol names read so far */
    uid_t author;        /* its owner, who may have put any path in it */
    struct timespec modified;
    VEC(GElf_Phdr) segments;
    uint8_t build_id[BUILD_ID_BYTES];
    uint8_t build_id_size;
    struct binary *debug; /* the separate debug file, once it has been looked for */
    size_t only_section;  /* of a module, whose symbols are section-relative */
    bool debug_searched, names_loaded, variables_loaded;
    bool go_searched, go_inlines_searched;
    const struct go_table *go;
    struct symtab variables; /* by elf_vaddr */
    char *memory;            /* the contents of one that is not a file, such as the vDSO */
    Elf *elf_of_file;        /* after a move into memory, it keeps what had been read valid */
    struct arena *arena;     /* lasts as long as the binary */
    /* Its opener may set these two. */
    const struct search_paths *paths;
    bool prefers_perf_aliases; /* of several names for one function, take the one that perf shows */
    struct debug_info *source; /* its DWARF, once that has been asked for */
    /* The unwinder sets these two. What it has learnt of the code goes when the binary does. */
    struct image_rules *rules;
    void (*free_rules)(struct image_rules *rules);
    /* The recorder sets these two. */
    bool runtime_searched;
    const struct binary_runtime *runtime;
};

/* Takes the descriptor. */
struct binary *binary_open_fd(int fd, const struct stat *info, int *failure);
/* On failure errno is ENOEXEC if it is no regular ELF file, and EFBIG if it exceeds a limit. */
struct binary *binary_open_path(const char *path, int *failure);
bool binary_is_excessive(const char *path, int *failure);
struct binary *binary_open_vdso(int *failure);
/* Takes the memory, which came from malloc(). */
struct binary *binary_open_memory(char *memory, size_t size, int *failure);
void binary_close(struct binary *binary);
/* Reads the whole file and closes it, if it can. Its data stay valid, but not its Elf_Scn. */
void binary_move_to_memory(struct binary *binary);

bool binary_has_build_id(const struct binary *binary, const uint8_t *id, size_t size);
/* Whether the file has been written to since it was opened. */
bool binary_changed(const struct binary *binary);
/* Both go through the PT_LOAD segment that holds the address. */
bool binary_to_vaddr(const struct binary *binary, uint64_t file_off, uint64_t *elf_vaddr);
bool binary_to_offset(const struct binary *binary, uint64_t elf_vaddr, uint64_t *file_off);
/* Whether a mapping from that offset would start in a segment of code, or in the page before it. */
bool binary_has_code_at(const struct binary *binary, uint64_t file_off);
/* Makes each offset equal its address, for a kernel: its debug file has no true offsets. */
void binary_address_by_vaddr(struct binary *binary);
bool binary_read(const struct binary *binary, uint64_t file_off, void *to, size_t size);
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header);
/* These give NULL for anything that has no contents. They last as long as the binary. */
Elf_Data *binary_data(const struct binary *binary, Elf_Scn *section);
Elf_Data *binary_decompressed_data(const struct binary *binary, Elf_Scn *section);
Elf_Data *binary_range(const struct binary *binary, uint64_t file_off, uint64_t size,
                       Elf_Type type);
const char *binary_string(const struct binary *binary, size_t section, size_t offset);
/* Many symbols can share one long name. False once the names add up to more than is plausible. */
bool binary_admits_name(struct binary *binary, const char *name);
/* Whether it has that section, with contents. */
bool binary_has(const struct binary *binary, const char *name);
/* EM_X86_64 and so on. */
unsigned binary_machine(const struct binary *binary);

/* The value of a symbol of any type in .symtab. */
bool binary_symbol_vaddr(const struct binary *binary, const char *name, uint64_t *elf_vaddr);
/* Whether it or its debug file has more names than the exported ones. After loading them. */
bool binary_has_symbols(const struct binary *binary);
/* Fills image->names, once: from the file, its separate debug file, and its unwind table. */
int binary_load_names(struct image *image);
