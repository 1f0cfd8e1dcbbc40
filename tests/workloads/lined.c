/*
 * Takes one page fault for each page that it touches, so that the cost of each line is known. The
 * tests find a line by the word in its comment.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define FRAME __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

enum {
    STRIDE = 65536, /* no less than a page */
    PAGES = 100,
};

static volatile char *next;
static volatile int sink;

INLINED void innermost(void)
{
    *next = 1; /* INNERMOST */
}

INLINED void middle(void)
{
    innermost(); /* MIDDLE */
    next += STRIDE;
}

FRAME static void hidden(int pages)
{
    for (int i = 0; i < pages; i++, next += STRIDE)
        *next = 2; /* HIDDEN */
}

void outer(void);
FRAME void outer(void)
{
    for (int i = 0; i < 50; i++, next += STRIDE)
        *next = 3; /* OWN */
    for (int i = 0; i < 30; i++)
        middle();      /* INLINES */
    hidden(sink + 15); /* CALLS */
    sink = 0;
}

void recurse(int depth);
FRAME void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1); /* RECURSES */
    else
        hidden(sink + 5); /* BOTTOM */
    sink = 0;
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    next = mmap(NULL, (size_t)PAGES * STRIDE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    if (next == MAP_FAILED)
        abort();
    outer();
    recurse(sink + 4);
    return sink;
}
