/*
 * Runs outer;middle;leaf, which takes 40 page faults, from memory that is not its file's.
 *
 *   moved         in an anonymous copy at the same address, as remappers for huge pages make
 *   altered       the same, but a byte of the copy differs
 *   inside FILE OFFSET ENTRY   in the copy of this program at that offset of another file
 *
 * It says "ready" and waits for a byte or the end of its input, before and after.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOVABLE __attribute__((noinline, section("movable")))
enum {
    FAULTS = 40,
    LARGEST_PAGE = 65536,
};

void leaf(volatile char *pages);
void middle(volatile char *pages);
void outer(volatile char *pages);
void prompt(void);

/* A part of the segment stays mapped from the file, below the page that is moved. */
__asm__(".pushsection movable, \"ax\"\n.skip 1\n.popsection");

MOVABLE __attribute__((aligned(LARGEST_PAGE))) void leaf(volatile char *pages)
{
    for (long i = 0; i < FAULTS; i++)
        pages[i * LARGEST_PAGE] = 1; /* touches */
}

MOVABLE void middle(volatile char *pages)
{
    leaf(pages);
    pages[0] = 2;
}

MOVABLE void outer(volatile char *pages)
{
    middle(pages);
    pages[0] = 3;
}

__attribute__((noinline, aligned(LARGEST_PAGE), section("unmoved"))) void prompt(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    getchar();
}

static char *map_data(void *where, size_t size, int flags)
{
    char *memory =
        mmap(where, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (memory == MAP_FAILED)
        err(2, "cannot map memory");
    return memory;
}

static void move_code(int alters)
{
    char *code = (char *)leaf;
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    char *copy = memcpy(map_data(NULL, size, 0), code, size);
    memcpy(map_data(code, size, MAP_FIXED), copy, size);
    code[size - 1] = (char)(code[size - 1] + alters);
    __builtin___clear_cache(code, code + size);
    mprotect(code, size, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    char *entry = (char *)outer;
    if (argc == 5) {
        long at = strtol(argv[3], NULL, 0) + strtol(argv[4], NULL, 0);
        char *code = mmap(NULL, LARGEST_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_POPULATE,
                          open(argv[2], O_RDONLY), at - at % 4096);
        if (code == MAP_FAILED)
            err(2, "%s", argv[2]);
        entry = code + at % 4096;
    } else if (argc == 2) {
        move_code(!strcmp(argv[1], "altered"));
    }
    char *pages = map_data(NULL, (size_t)FAULTS * LARGEST_PAGE, 0);
    madvise(pages, (size_t)FAULTS * LARGEST_PAGE, MADV_NOHUGEPAGE);
    prompt();
    ((void (*)(char *))entry)(pages);
    prompt();
    return 0;
}
