/* The kernel's names. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "symbols/image/symtab.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* A place in /proc/kallsyms. A zeroed struct is at its start. */
struct kallsyms {
    FILE *file;
    bool ended;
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

/* Takes the descriptor, in place of /proc/kallsyms. The arena, if any, must outlast it. */
void kallsyms_use(struct kallsyms *list, int fd, struct arena *arena);
bool kallsyms_next(struct kallsyms *list, struct kallsyms_line *line);

/* Adds the kernel's own text, and at the next call the rest; nothing if the addresses are hidden.
 */
int kallsyms_read_more(struct kallsyms *list, struct symtab *table, struct arena *arena);
void kallsyms_close(struct kallsyms *list);
/* Where the kernel's text begins, and the name of that symbol; 0 if it is hidden. */
uint64_t kallsyms_text_start(char name[8]);
