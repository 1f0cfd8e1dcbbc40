/* Allocations of known sizes, each kind in a function of its own. The argument picks a case. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the leaks are the point
#define CASE static __attribute__((noinline))
#define MB ((size_t)1 << 20)

static __thread void *volatile kept;

static void check(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "allocating: %s\n", what);
    _exit(1);
}

CASE void by_malloc(size_t size)
{
    kept = malloc(size);
}

CASE void by_calloc(void)
{
    kept = calloc(20, 100);
}

CASE void by_realloc(void)
{
    kept = reallocarray(realloc(kept, 2500), 30, 100);
}

CASE void by_alignment(void)
{
    void *block;
    check(posix_memalign(&block, 64, 4000) == 0, "posix_memalign");
    kept = block;
    kept = aligned_alloc(64, 640);
    kept = memalign(64, 50);
    kept = valloc(7);
}

CASE void fails_to_grow(void)
{
    static volatile size_t huge = SIZE_MAX / 2;
    kept = malloc(6000);
    check(!realloc(kept, huge) && !malloc(huge), "a huge block");
}

CASE void frees(size_t size)
{
    kept = malloc(size);
    free(kept);
}

static void family(void)
{
    by_calloc();
    by_malloc(1000);
    by_malloc(111);
    by_realloc();
    by_alignment();
    fails_to_grow();
    frees(9000);
}

static __attribute__((always_inline)) inline char *map(void *at, size_t size, int protection)
{
    return kept = mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1,
                       0);
}

CASE void holed(void)
{
    char *start = map(NULL, 10 * MB, PROT_READ);
    munmap(start + 2 * MB, 3 * MB);
    munmap(start + 9 * MB, MB);
    map(start, MB, PROT_NONE);
}

CASE void reserves(void)
{
    map(NULL, 100 * MB, PROT_NONE);
}

CASE void moved(void)
{
    map(NULL, MB, PROT_READ);
}

CASE void moves(void)
{
    kept = mremap(kept, MB, 4 * MB, MREMAP_MAYMOVE);
}

CASE void maps_file(void)
{
    kept = mmap(NULL, MB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
    kept = mremap(kept, MB, 2 * MB, MREMAP_MAYMOVE);
}

static void mappings(void)
{
    moved();
    moves();
    holed();
    reserves();
    maps_file();
}

CASE void small(void)
{
    frees(96);
}

CASE void large(void)
{
    frees(65440);
}

/* Each round has 128 KiB, so a fixed step would always hit the same place. */
static void periodic(void)
{
    for (int round = 0; round < 4000; round++) {
        for (int i = 0; i < 683; i++)
            small();
        large();
    }
}

static void *passed;

CASE void *in_thread(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        void *own = malloc(50);
        free(__atomic_exchange_n(&passed, own, __ATOMIC_SEQ_CST));
    }
    by_malloc(1000);
    return unused;
}

static void threads(void)
{
    pthread_t ids[8];
    for (int i = 0; i < 8; i++)
        check(pthread_create(&ids[i], NULL, in_thread, NULL) == 0, "a thread");
    for (int i = 0; i < 8; i++)
        pthread_join(ids[i], NULL);
    free(passed);
}

CASE void in_child(void)
{
    free(kept);
    by_malloc(300);
}

CASE void in_parent(void)
{
    by_malloc(5000);
}

static void forks(void)
{
    in_parent();
    for (int i = 0; i < 4; i++) {
        if (fork())
            continue;
        in_child();
        if (i == 0)
            execl("/proc/self/exe", "allocating", "family", NULL);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

static void killed(void)
{
    family();
    raise(SIGKILL);
}

/* It says when it has begun, and goes on at the end of its input. */
static void unharmed(void)
{
    int first = dup(0);
    close(first);
    check(!dlerror(), "dlerror");
    frees(MB);
    printf("%d\n", first);
    fflush(stdout);
    getchar();
    for (int i = 0; i < 2000; i++) {
        errno = EDOM;
        frees(100);
        check(*(volatile int *)&errno == EDOM, "errno");
    }
    check(dup(0) == first, "descriptors");
    puts("done");
}

/* Each argument is a library and then its function. */
static void plugins(char **words)
{
    for (; words[0] && words[1]; words += 2) {
        void *library = dlopen(words[0], RTLD_NOW);
        check(library != NULL, "dlopen");
        ((void (*)(void))dlsym(library, words[1]))();
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"family", family},    {"mappings", mappings}, {"periodic", periodic},
                 {"threads", threads},  {"forks", forks},       {"killed", killed},
                 {"unharmed", unharmed}};
    check(argc > 1, "no case");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    plugins(argv + 1);
    return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
