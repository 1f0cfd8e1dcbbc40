/*
 * One binary, shared by every process that maps it. Three kinds of address are kept apart by name:
 * an `addr` in a process, a `file_off` in the file, and an `elf_vaddr` as the linker saw it.
 * One thread at a time.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/map.h"
#include "symbols/image/symtab.h"

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
    BUILD_ID_BYTES = 20,
    INODE_VERSION_SHIFT = 32, /* above the inode numbers of most file systems */
};

/* What a mapping record says of the file behind it. */
struct file_identity {
    const char *path;
    uint8_t build_id[BUILD_ID_BYTES];
    uint8_t build_id_size; /* 0 if there is none; then the inode serves */
    uint32_t major, minor;
    uint64_t inode;
};

extern const struct file_identity anonymous_memory;

enum image_kind {
    IMAGE_FILE,
    IMAGE_VDSO,
    IMAGE_JIT,     /* a process's anonymous code; its offsets are addresses */
    IMAGE_KERNEL,  /* with the modules; its offsets are addresses */
    IMAGE_UPROBES, /* where the kernel puts probed instructions and its return trampoline */
    IMAGE_RUNTIME, /* the made-up addresses of interpreted functions; nothing maps it */
};

struct image {
    enum image_kind kind;
    struct file_identity identity;
    uint64_t key;   /* what a recording's names are stored under */
    uint32_t index; /* small and unique among the table's images, for others' side tables */
    pid_t pid;      /* of IMAGE_JIT */
    struct symtab names;
    struct binary *binary; /* the open file, or NULL */
    struct jit *jit;
    /* Of IMAGE_JIT, which belongs to one instance of a process: its times, or 0 if not known. */
    uint64_t born, ended;
    uint64_t last_used; /* for its table's owner */
    bool retired;       /* its key no longer finds it, so a later mapping gets a new image */
    bool noted;         /* for its table's owner: the user has been told that it lacks names */
};

/* A zeroed struct is empty. */
struct image_table {
    struct arena arena;
    VEC(struct image *) images;
    VEC(uint32_t) free_indices; /* of images that have been freed */
    struct map by_key;
    size_t jit_bytes; /* that the names of generated code take */
    int failure; /* the errno of the first shortage or disk error in reading any image's files */
};

/* Closes its files and frees its symbols. */
void image_fini(struct image *image);
void image_table_fini(struct image_table *table);
/* Whether a sweep at that time frees it: it is not in use, and has no open file or names. */
bool image_is_stale(const struct image *image, uint64_t now);
/* Frees the stale images. An image is in use if its `last_used` is `now`. */
int image_table_sweep(struct image_table *table, uint64_t now);
/* The errno of a shortage or disk error that may have left an image without symbols; else 0. */
static inline int image_table_failure(const struct image_table *table)
{
    return table->arena.failed ? ENOMEM : table->failure;
}

/* Finds or adds the image of a mapping of that process. NULL without memory. */
struct image *image_get(struct image_table *table, const struct file_identity *identity, pid_t pid);
struct image *image_kernel(struct image_table *table);
struct image *image_runtime(struct image_table *table);
struct image *image_by_key(const struct image_table *table, uint64_t key);

enum image_kind image_kind_of(const char *path);
uint64_t image_key_of(const struct file_identity *identity, pid_t pid);
/*
 * A rebuilt program often has the path and the inode of the one before it. So a file that has no
 * build ID, and that changed during a recording, is recorded with this number as its inode.
 */
uint64_t image_versioned_inode(const struct stat *info);
/* The last part of its path. */
const char *image_name(const struct image *image);
