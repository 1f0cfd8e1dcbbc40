/*
 * Preloaded, it makes allocations fail. A site is the innermost STARVE_DEPTH return addresses in
 * the program, as addr2line takes them. With no STARVE_SITE it lists the sites in STARVE_LOG; with
 * one, the first allocation there fails, and under STARVE_KEEP every later one too.
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_FRAMES = 24,
    SITE_BYTES = 256,
    SEEN_SLOTS = 1 << 20,
};

static const char *journal, *wanted;
static bool keep, struck;
static long depth;
static uintptr_t base, end;
static __thread bool busy __attribute__((tls_model("initial-exec")));

static int find_program(struct dl_phdr_info *object, size_t size, void *context)
{
    base = object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD)
            end = object->dlpi_phdr[i].p_vaddr + object->dlpi_phdr[i].p_memsz;
    return 1;
}

__attribute__((constructor)) static void set_up(void)
{
    backtrace(&(void *){NULL}, 1); /* the first loads a library */
    dl_iterate_phdr(find_program, NULL);
    unsetenv("LD_PRELOAD");
    depth = strtol(getenv("STARVE_DEPTH") ?: "4", NULL, 10);
    keep = getenv("STARVE_KEEP");
    wanted = getenv("STARVE_SITE");
    journal = getenv("STARVE_LOG");
}

static void log_line(const char *word, const char *site)
{
    char line[2 * SITE_BYTES];
    int fd = open(journal, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(fd, line, (size_t)snprintf(line, sizeof line, "%s %s\n", word, site)) < 0)
        abort();
    close(fd);
}

/* Returns a hash of it. */
static size_t find_site(char site[SITE_BYTES])
{
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    size_t hash = 0;
    site[0] = '\0';
    for (long i = 0, len = 0, taken = 0; i < count && taken < depth; i++) {
        uintptr_t offset = (uintptr_t)frames[i] - base - 1;
        if (offset >= end)
            continue;
        len += snprintf(site + len, SITE_BYTES - len, taken++ ? " %lx" : "%lx", offset);
        hash = hash * 1000003 + offset;
    }
    return hash;
}

static bool must_fail(void)
{
    static bool seen[SEEN_SLOTS];
    if (!journal || busy || (struck && !keep))
        return false;
    if (!struck) {
        int saved = errno;
        char site[SITE_BYTES];
        busy = true;
        bool *known = &seen[find_site(site) % SEEN_SLOTS];
        bool hit = wanted && strcmp(site, wanted) == 0;
        if (hit || (!wanted && !*known && site[0]))
            log_line(hit ? "struck" : "site", site);
        *known = true;
        busy = false;
        errno = saved;
        if (!hit)
            return false;
    }
    struck = true;
    errno = ENOMEM;
    return true;
}

#define NEXT(name)                                                      \
    ({                                                                  \
        static __typeof__(name) *next;                                  \
        next = next ? next : (__typeof__(next))dlsym(RTLD_NEXT, #name); \
    })

void *malloc(size_t size)
{
    return must_fail() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return must_fail() ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return size && must_fail() ? NULL : NEXT(realloc)(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return must_fail() ? NULL : NEXT(aligned_alloc)(alignment, size);
}
