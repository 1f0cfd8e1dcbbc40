/* Small macros that every folder uses: array sizes, scope guards, branch hints. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define array_each(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + ARRAY_LEN(array); item++)

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL

/* Returns from the caller if a call that gives 0 or a negative errno fails. */
#define TRY(call)            \
    do {                     \
        int try_rc = (call); \
        if (try_rc < 0)      \
            return try_rc;   \
    } while (0)

/* Runs fn(&variable) when the variable leaves its scope. */
#define GUARD(fn) __attribute__((cleanup(fn)))

/* Closes *fd if it is open and marks it closed. Keeps errno. */
static inline void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void dir_close(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

/* After NULL, errno tells a failure from the end, where it is 0. */
static inline const struct dirent *dir_next(DIR *dir)
{
    errno = 0;
    return readdir(dir);
}

/* Whether c is in the set. Unlike strchr(), it never matches the terminator. */
static inline bool char_in(int c, const char *set)
{
    return c && strchr(set, c);
}

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* The rest of text after prefix, or NULL if it does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
