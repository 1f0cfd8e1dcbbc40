/* The kernel's symbols, from /proc/kallsyms or a copy. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "symbols/image/image.h"

#define KERNEL_NOTES_PATH "/sys/kernel/notes"
#define KALLSYMS_PATH "/proc/kallsyms"

/* A position in /proc/kallsyms. A zeroed struct is at its start. */
struct kallsyms {
    FILE *file;
    bool ended;
    int failure; /* the errno of a shortage or disk error that ended it early */
};

/* One line of such a list. Its strings are in `text`. */
struct kallsyms_line {
    uint64_t addr;
    bool is_code;
    char type;
    const char *name;
    const char *module; /* with its brackets; NULL for the kernel's own */
    char text[1024];
};

/*
 * The padding before a function counts as part of it. A function that is interrupted at its first
 * byte is looked up one byte earlier, like any caller.
 */
static inline const char *kallsyms_function_name(const char *symbol)
{
    return after_prefix(symbol, "__pfx_") ?: after_prefix(symbol, "__cfi_") ?: symbol;
}

/* Takes the descriptor, or -1 with errno set. The arena, if any, must outlast the list. */
void kallsyms_use(struct kallsyms *list, int fd, struct arena *arena);
bool kallsyms_next(struct kallsyms *list, struct kallsyms_line *line);

/*
 * The first call adds the kernel's text symbols, and the second the rest. Neither adds any if the
 * addresses are hidden.
 */
int kallsyms_read_more(struct kallsyms *list, struct symtab *table, struct arena *arena);
void kallsyms_close(struct kallsyms *list);
/* Reads the build ID from a file of ELF notes, as sysfs has for the kernel and for each module. The
 * size is 0 if there is none. It fails only on a shortage. */
int kernel_build_id(const char *notes_path, uint8_t id[BUILD_ID_BYTES], uint8_t *size);
/* Where the kernel's text begins (0 if that is hidden), and the name of that symbol. */
int kallsyms_text_start(uint64_t *start, char name[8]);
