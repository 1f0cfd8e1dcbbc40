/* The examples' workload. The first write to each new page is exactly one page fault. */
#ifndef PAGES_H
#define PAGES_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct pages {
    char *start;
    size_t bytes;
    size_t page_size;
};

static inline struct pages pages_map(size_t count)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = count * page_size;
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        perror("mmap");
        exit(EXIT_FAILURE);
    }
    madvise(start, bytes, MADV_NOHUGEPAGE); /* a huge page would take one fault for hundreds */
    struct pages pages = {(char *)start, bytes, page_size};
    return pages;
}

static inline void pages_touch(struct pages pages)
{
    for (size_t at = 0; at < pages.bytes; at += pages.page_size)
        ((volatile char *)pages.start)[at] = 1;
}

static inline void pages_unmap(struct pages pages)
{
    munmap(pages.start, pages.bytes);
}

#endif
