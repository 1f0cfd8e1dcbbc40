/*
 * An image's ELF file, held open from the moment its mapping is seen, so that it can be deleted or
 * replaced without harm. It is read, not mapped: a file that shrinks cannot raise SIGBUS.
 */
#pragma once

#include <gelf.h>

#include "image/image.h"

struct binary {
    int fd;
    Elf *elf;
    struct timespec modified;
    VEC(GElf_Phdr) segments;
    uint8_t build_id[BUILD_ID_BYTES];
    uint8_t build_id_size;
    struct binary *debug; /* the separate debug file, once its names are loaded */
    bool names_loaded;
    char *memory; /* the vDSO's copy */
};

/*
 * Opens the file that the process has mapped from start to end, through its own root if need be.
 * NULL if no file with that identity can be found.
 */
struct binary *binary_open(const struct file_identity *identity, pid_t pid, uint64_t start,
                           uint64_t end);
/* Any regular ELF file. */
struct binary *binary_open_path(const char *path);
struct binary *binary_open_vdso(void);
void binary_close(struct binary *binary);

/* Whether the file has been written to since it was opened. */
bool binary_changed(const struct binary *binary);
/* Both go through the PT_LOAD segment that holds the address. */
bool binary_to_vaddr(const struct binary *binary, uint64_t file_off, uint64_t *elf_vaddr);
bool binary_to_offset(const struct binary *binary, uint64_t elf_vaddr, uint64_t *file_off);
bool binary_read(const struct binary *binary, uint64_t file_off, void *to, size_t size);
Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header);

/* Fills image->names, once: from the file, its separate debug file, and its unwind table. */
int binary_load_names(struct image *image, struct arena *arena);
