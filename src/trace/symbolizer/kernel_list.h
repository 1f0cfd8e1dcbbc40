/* A list in the form of /proc/kallsyms, read only as far as the addresses that are asked for. */
#pragma once

#include <pthread.h>

#include "symbols/image/kallsyms.h"

/* A zeroed struct is closed. */
struct kernel_list {
    struct kallsyms source;
    struct arena arena;
    bool is_busy; /* `thread` is reading, and owns all but this and the anchor */
    pthread_t thread;
    int thread_rc;
    struct symtab own;
    struct symtab others; /* of modules and BPF programs; whole after kernel_list_finish() */
    bool is_sorted;
    uint64_t anchor_addr; /* 0 while it is closed */
    uint64_t ends[2];     /* _etext and _edata, once they have been read */
};

/* Reads up to the anchor, the symbol that locates the kernel. False if it has no address. */
bool kernel_list_open(struct kernel_list *list, const char *path, const char *anchor, int *failure);
void kernel_list_close(struct kernel_list *list);
/* Reads the rest in another thread, if one can be started. The next look-up waits for it. */
void kernel_list_read_ahead(struct kernel_list *list);
/* Whether that is still going on. */
bool kernel_list_is_busy(struct kernel_list *list);
/* Reads until `own` is complete up to that address. */
int kernel_list_reach(struct kernel_list *list, uint64_t addr);

static inline int kernel_list_finish(struct kernel_list *list)
{
    return kernel_list_reach(list, UINT64_MAX);
}
