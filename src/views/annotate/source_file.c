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

/* `is_trusted` says that the user named the folder. */
static int open_below(struct source_file *file, const struct function *function, const char *folder,
                      bool is_trusted, const char *rest, struct stat *info)
{
    struct path below;
    int fd =
        foreign_open_as(function->source_author, path_printf(&below, "%s/%s", folder, rest), info);
    if (fd < 0 && errno == EACCES && is_trusted)
        return open_inside(file, folder, below.text, info);
    error_keep_file_failure(&file->failure, fd < 0 ? errno : 0);
    return fd;
}

/* A class file names its source only from the package on, as "pkg/Parser.java". */
static int open_in_roots(struct source_file *file, const struct function *function,
                         const char *folder, struct stat *info)
{
    static const char *const roots[] = {
        "",          "src/main/java/", "src/test/java/", "src/main/kotlin/", "src/main/scala/",
        "src/java/", "src/",           "java/"};
    array_each(root, roots) {
        struct path rest;
        int fd = open_below(file, function, folder ?: ".", folder != NULL,
                            path_printf(&rest, "%s%s", *root, function->source), info);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static int open_source(struct source_file *file, const struct function *function,
                       const char *folder, struct stat *info)
{
    const char *path = function->source;
    int fd =
        function->of_runtime && *path != '/' ? open_in_roots(file, function, folder, info) : -1;
    for (const char *end = path; fd < 0 && folder && end; end = *end ? strchr(end + 1, '/') : NULL)
        fd = open_below(file, function, folder, true, end, info);
    return fd >= 0 ? fd : foreign_open_as(function->source_author, path, info);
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

static void note_unreadable(struct source_file *file, const struct function *function, int code)
{
    const char *refusal = function->of_runtime ? "the user of the process or the recording may not"
                                               : "the owner of the binary that names it may not";
    error_keep_file_failure(&file->failure, code);
    buf_printf(&file->note, "cannot read %s: %s; --source-dir DIR says where it is",
               function->source,
               code == EINVAL ? "it is no regular file"
               : code == EACCES && geteuid() == 0 && function->source_author ? refusal
                                                                             : strerror(code));
}

int source_file_read(struct source_file *file, const struct function *function, const char *folder,
                     const char *recording)
{
    const char *path = function->source;
    struct stat info;
    *file = (struct source_file){0};
    GUARD(fd_close) int fd = open_source(file, function, folder, &info);
    if (fd < 0) {
        note_unreadable(file, function, errno);
    } else if (info.st_size > LIMIT_SOURCE_FILE) {
        buf_printf(&file->note, "%s is over %d MiB, and is not shown", path,
                   LIMIT_SOURCE_FILE >> 20);
    } else {
        int rc = read_lines(file, fd, (size_t)info.st_size);
        if (rc < 0)
            note_unreadable(file, function, -rc);
        else if ((!function->of_runtime && is_newer(file, &info, function->path)) ||
                 is_newer(file, &info, recording))
            buf_printf(&file->note, "%s is newer than the %s, so its lines may have moved", path,
                       function->of_runtime ? "recording" : "build");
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
