/* The kernel's names. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "image/symtab.h"

/* A place in /proc/kallsyms. A zeroed struct is at its start. */
struct kallsyms {
    FILE *file;
    bool ended;
};

/* Adds the kernel's own text, and at the next call the rest; nothing if the addresses are hidden.
 */
int kallsyms_read_more(struct kallsyms *list, struct symtab *table, struct arena *arena);
void kallsyms_close(struct kallsyms *list);
/* Where the kernel's text begins, and the name of that symbol; 0 if it is hidden. */
uint64_t kallsyms_text_start(char name[8]);
