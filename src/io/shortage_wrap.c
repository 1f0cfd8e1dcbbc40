/* The linker's --wrap sends the command's calls of these here, and those of its archives. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "io/shortage.h"

static void note_failure(bool of_stored_file)
{
    if (error_is_shortage(errno) || (of_stored_file && errno == EIO))
        shortage_note(errno);
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*)
#define WRAP(type, name, parameters, arguments, failed, of_stored_file) \
    type __real_##name parameters;                                      \
    type __wrap_##name parameters;                                      \
    type __wrap_##name parameters                                       \
    {                                                                   \
        type result = __real_##name arguments;                          \
        if (UNLIKELY(failed))                                           \
            note_failure(of_stored_file);                               \
        return result;                                                  \
    }
#define MEMORY(name, parameters, arguments, bytes) \
    void *__real_##name parameters;                \
    void *__wrap_##name parameters;                \
    void *__wrap_##name parameters                 \
    {                                              \
        if (!shortage_may_allocate(bytes))         \
            return NULL;                           \
        void *result = __real_##name arguments;    \
        if (UNLIKELY(!result && (bytes) != 0))     \
            note_failure(false);                   \
        return result;                             \
    }
#define POINTER(type, name, parameters, arguments) \
    WRAP(type *, name, parameters, arguments, !result, false)
#define NUMBER(type, name, parameters, arguments) \
    WRAP(type, name, parameters, arguments, result < 0, false)

/* Only where a flag asks for it is there a mode. */
#define MODE(flags)                                                         \
    ({                                                                      \
        va_list rest;                                                       \
        va_start(rest, flags);                                              \
        bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE; \
        int mode = creates ? va_arg(rest, int) : 0;                         \
        va_end(rest);                                                       \
        mode;                                                               \
    })

// clang-format off
MEMORY(malloc, (size_t size), (size), size)
MEMORY(calloc, (size_t count, size_t size), (count, size), count * size)
MEMORY(realloc, (void *old, size_t size), (old, size), size)
POINTER(void, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
POINTER(char, strdup, (const char *text), (text))
POINTER(char, realpath, (const char *path, char *real), (path, real))
POINTER(DIR, opendir, (const char *path), (path))
POINTER(DIR, fdopendir, (int fd), (fd))
POINTER(FILE, fdopen, (int fd, const char *mode), (fd, mode))
POINTER(FILE, setmntent, (const char *path, const char *mode), (path, mode))
NUMBER(int, open64, (const char *path, int flags, ...), (path, flags, MODE(flags)))
NUMBER(int, openat64, (int dir, const char *path, int flags, ...), (dir, path, flags, MODE(flags)))
NUMBER(int, access, (const char *path, int mode), (path, mode))
NUMBER(int, faccessat, (int dir, const char *path, int mode, int flags), (dir, path, mode, flags))
NUMBER(int, stat64, (const char *path, struct stat *info), (path, info))
NUMBER(int, lstat64, (const char *path, struct stat *info), (path, info))
NUMBER(int, fstat64, (int fd, struct stat *info), (fd, info))
NUMBER(int, fstatfs64, (int fd, struct statfs *info), (fd, info))
NUMBER(ssize_t, readlink, (const char *path, char *to, size_t size), (path, to, size))
/* EIO from read() is a terminal that has hung up, or a driver's answer in sysfs. */
NUMBER(ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
WRAP(ssize_t, pread64, (int fd, void *to, size_t size, off_t at), (fd, to, size, at), result < 0, true)
// clang-format on

/* libelf asks for this name, which the headers here turn into the one above. */
ssize_t __wrap_pread(int fd, void *to, size_t size, off_t at);
ssize_t __wrap_pread(int fd, void *to, size_t size, off_t at)
{
    return __wrap_pread64(fd, to, size, at);
}

struct dirent *__real_readdir64(DIR *dir);
struct dirent *__wrap_readdir64(DIR *dir);
struct dirent *__wrap_readdir64(DIR *dir)
{
    int before = errno;
    errno = 0; /* which tells the end from a failure */
    struct dirent *entry = __real_readdir64(dir);
    if (!entry)
        note_failure(true);
    errno = errno ? errno : before;
    return entry;
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*)
