/*
 * Asks the kernel for the names of a few addresses, through BPF. That takes microseconds each,
 * where /proc/kallsyms takes 50 ms or more, since the kernel formats every line of it.
 */
#pragma once

#include "base/arena.h"
#include "symbols/image/symtab.h"
#include "sys/bpf.h"

/* A zeroed struct is ready. */
struct kernel_lookup {
    struct loaded_bpf bpf;
    bool tried;
};

void kernel_lookup_fini(struct kernel_lookup *lookup);

/*
 * Adds the symbols that those addresses lie in, and sorts the addresses. It adds none without BPF,
 * or if /proc/kallsyms hides the addresses. It fails only on a shortage.
 */
int kernel_lookup_add(struct kernel_lookup *lookup, uint64_t *addresses, size_t count,
                      struct symtab *table, struct arena *arena);

/* Parses "NAME+0xOFFSET/0xSIZE", perhaps with " [module]". The name stays in `text`. */
bool kernel_lookup_parse(char *text, uint64_t addr, struct symbol *symbol);
