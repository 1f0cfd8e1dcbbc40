#include "sys/file.h"

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

static const char *format_path(struct path *path, const char *root, const char *format,
                               va_list args) PRINTF_LIKE(3, 0);

static const char *format_path(struct path *path, const char *root, const char *format,
                               va_list args)
{
    size_t size = sizeof path->text;
    size_t len = root ? (size_t)snprintf(path->text, size, "%s/", root) : 0;
    if (len >= size || len + (size_t)vsnprintf(path->text + len, size - len, format, args) >= size)
        path->text[0] = '\0';
    return path->text;
}

const char *path_printf(struct path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_path(path, NULL, format, args);
    va_end(args);
    return path->text;
}

static const char *sysfs_root(void)
{
    const char *root = secure_getenv("SYSFS_PATH");
    return root && *root ? root : "/sys";
}

bool sysfs_is_substituted(void)
{
    return !streq(sysfs_root(), "/sys");
}

const char *path_sysfs(struct path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    format_path(path, sysfs_root(), format, args);
    va_end(args);
    return path->text;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool fd_is_pipe(int fd)
{
    struct stat info;
    return fstat(fd, &info) == 0 && S_ISFIFO(info.st_mode);
}

bool path_search(struct path *path, const char *folders, const char *name, int mode)
{
    while (folders && *folders) {
        int len = (int)strcspn(folders, ":");
        path_printf(path, "%.*s%s%s", len, folders, len ? "/" : "", name);
        struct stat info;
        errno = 0;
        if (stat(path->text, &info) == 0 && !S_ISDIR(info.st_mode) && access(path->text, mode) == 0)
            return true;
        if (error_is_shortage(errno))
            return false;
        folders += len + (folders[len] == ':');
    }
    errno = ENOENT;
    return false;
}

static int open_to_read(int dir, const char *path)
{
    /* O_NONBLOCK: a FIFO in a substituted sysfs must not hang us. */
    return openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int file_read(int dir, const char *path, char *text, size_t size)
{
    text[0] = '\0';
    GUARD(fd_close) int fd = open_to_read(dir, path);
    if (fd < 0)
        return -errno;
    size_t len = 0;
    for (ssize_t got = 1; got > 0 && len < size; len += (size_t)got) {
        got = TEMP_FAILURE_RETRY(read(fd, text + len, size - len));
        if (got < 0) {
            text[0] = '\0';
            return -errno;
        }
    }
    if (len == size || memchr(text, '\0', len)) {
        text[0] = '\0';
        return len == size ? -EFBIG : -EILSEQ;
    }
    while (len && text_is_space(text[len - 1]))
        len--;
    text[len] = '\0';
    size_t lead = strspn(text, TEXT_SPACES);
    memmove(text, text + lead, len - lead + 1);
    return 0;
}

int file_read_int(int dir, const char *path, int64_t *value)
{
    char text[64];
    TRY(file_read(dir, path, text, sizeof text));
    bool negative = text[0] == '-';
    uint64_t size;
    if (!text_to_u64(text + negative, &size) || size > INT64_MAX)
        return -EINVAL;
    *value = negative ? -(int64_t)size : (int64_t)size;
    return 0;
}

int file_read_all(int dir, const char *path, struct buf *out)
{
    GUARD(fd_close) int fd = open_to_read(dir, path);
    return fd < 0 ? -errno : file_read_rest(fd, out);
}

int file_read_rest(int fd, struct buf *out)
{
    while (out->len < LIMIT_PROC_FILE) {
        char chunk[4096];
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        buf_add(out, chunk, (size_t)got);
        if (out->failed)
            return -ENOMEM;
    }
    return -EFBIG;
}

const char *file_strerror(int rc)
{
    switch (-rc) {
    case EFBIG:
        return "it is too long";
    case EILSEQ:
        return "it is not text";
    case EINVAL:
        return "it is not a number";
    default:
        return strerror(-rc);
    }
}

int file_list(int dir, const char *path, struct arena *arena, string_vec *names)
{
    int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (fd < 0)
        return -errno;
    GUARD(dir_close) DIR *entries = fdopendir(fd);
    if (!entries) {
        fd_close(&fd);
        return -errno;
    }
    for (const struct dirent *entry; (entry = dir_next(entries));)
        if (entry->d_name[0] != '.')
            TRY(vec_push(names, arena_strdup(arena, entry->d_name)));
    int rc = -errno;
    string_vec_sort(names);
    return arena->failed ? -ENOMEM : rc;
}

const char *file_field(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *value = after_prefix(line, key);
        if (value)
            return value + strspn(value, " \t");
    }
    return NULL;
}
