#include "views/annotate/source_file.h"

#include "base/error.h"
#include "sys/foreign.h"

void source_file_fini(struct source_file *file)
{
    buf_fini(&file->text);
    buf_fini(&file->note);
    vec_fini(&file->lines);
}

/* The user trusts the folder, but a link or a ".." may lead out of it. */
static int open_inside(struct source_file *file, const char *folder, const char *path,
                       struct stat *info)
{
    struct path root;
    struct path real;
    int fd = realpath(folder, root.text) ? foreign_open(path, info) : -1;
    if (fd < 0 || !*descriptor_path(fd, &real)) {
        error_keep_file_failure(&file->failure, errno);
        fd_close(&fd);
        return -1;
    }
    const char *rest = after_prefix(real.text, root.text);
    if (!rest || (*rest != '/' && root.text[1]))
        fd_close(&fd);
    return fd;
}

static int open_source(struct source_file *file, const char *path, uid_t author, const char *folder,
                       struct stat *info)
{
    struct path below;
    for (const char *end = path; folder && end; end = *end ? strchr(end + 1, '/') : NULL) {
        int fd = foreign_open_as(author, path_printf(&below, "%s/%s", folder, end), info);
        if (fd < 0 && errno == EACCES)
            fd = open_inside(file, folder, below.text, info);
        else if (fd < 0)
            error_keep_file_failure(&file->failure, errno);
        if (fd >= 0)
            return fd;
    }
    return foreign_open_as(author, path, info);
}

/* Returns 0 or a negative errno. */
static int read_lines(struct source_file *file, int fd, size_t size)
{
    while (file->text.len < size) {
        char bytes[65536];
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes, sizeof bytes, (off_t)file->text.len));
        if (got < 0)
            return error_negate(errno);
        if (!got)
            break;
        buf_add(&file->text, bytes, (size_t)got);
        if (file->text.failed)
            return -ENOMEM;
    }
    char *text = file->text.data;
    for (size_t at = 0; at < file->text.len;) {
        TRY(vec_push(&file->lines, text + at));
        const char *newline = memchr(text + at, '\n', file->text.len - at);
        size_t end = newline ? (size_t)(newline - text) : file->text.len;
        text[end - (end > at && text[end - 1] == '\r')] = '\0';
        at = end + 1;
    }
    return 0;
}

static bool is_newer(struct source_file *file, const struct stat *source, const char *path)
{
    struct stat other;
    if (stat(path, &other) < 0) {
        error_keep_file_failure(&file->failure, errno);
        return false;
    }
    return source->st_mtim.tv_sec != other.st_mtim.tv_sec
               ? source->st_mtim.tv_sec > other.st_mtim.tv_sec
               : source->st_mtim.tv_nsec > other.st_mtim.tv_nsec;
}

static void note_unreadable(struct source_file *file, const char *path, uid_t author, int code)
{
    error_keep_file_failure(&file->failure, code);
    buf_printf(&file->note, "cannot read %s: %s; --source-dir DIR says where it is", path,
               code == EINVAL ? "it is no regular file"
               : code == EACCES && geteuid() == 0 && author
                   ? "the owner of the binary that names it may not"
                   : strerror(code));
}

int source_file_read(struct source_file *file, const char *path, uid_t author, const char *folder,
                     const char *const build_outputs[2])
{
    struct stat info;
    *file = (struct source_file){0};
    GUARD(fd_close) int fd = open_source(file, path, author, folder, &info);
    if (fd < 0) {
        note_unreadable(file, path, author, errno);
    } else if (info.st_size > LIMIT_SOURCE_FILE) {
        buf_printf(&file->note, "%s is over %d MiB, and is not shown", path,
                   LIMIT_SOURCE_FILE >> 20);
    } else {
        int rc = read_lines(file, fd, (size_t)info.st_size);
        if (rc < 0)
            note_unreadable(file, path, author, -rc);
        else if (is_newer(file, &info, build_outputs[0]) || is_newer(file, &info, build_outputs[1]))
            buf_printf(&file->note, "%s is newer than the build, so its lines may have moved",
                       path);
    }
    int failure = file->note.failed ? ENOMEM : file->failure;
    if (failure)
        source_file_fini(file);
    return -failure;
}

const char *source_file_line(const struct source_file *file, uint64_t number)
{
    return number - 1 < file->lines.len ? file->lines.items[number - 1] : NULL;
}
