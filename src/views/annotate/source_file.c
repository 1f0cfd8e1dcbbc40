#include "views/annotate/source_file.h"

#include "sys/foreign.h"

void source_file_fini(struct source_file *file)
{
    buf_fini(&file->text);
    buf_fini(&file->note);
    vec_fini(&file->lines);
}

/* The user has vouched for the folder, but not for where a link or a ".." leads from it. */
static int open_inside(const char *folder, const char *path, struct stat *info)
{
    struct path root;
    struct path real;
    int fd = realpath(folder, root.text) ? foreign_open(path, info) : -1;
    const char *rest = fd < 0 ? NULL : after_prefix(descriptor_path(fd, &real), root.text);
    if (!rest || (*rest != '/' && root.text[1]))
        fd_close(&fd);
    return fd;
}

static int open_source(const char *path, uid_t author, const char *folder, struct stat *info)
{
    struct path below;
    for (const char *end = path; folder && end; end = *end ? strchr(end + 1, '/') : NULL) {
        int fd = foreign_open_as(author, path_printf(&below, "%s/%s", folder, end), info);
        if (fd < 0 && errno == EACCES)
            fd = open_inside(folder, below.text, info);
        if (fd >= 0)
            return fd;
    }
    return foreign_open_as(author, path, info);
}

static void read_lines(struct source_file *file, int fd, size_t size)
{
    char bytes[65536];
    for (ssize_t got; file->text.len < size &&
                      (got = pread(fd, bytes, sizeof bytes, (off_t)file->text.len)) > 0 &&
                      !file->text.failed;)
        buf_add(&file->text, bytes, (size_t)got);
    char *text = file->text.len ? (char *)buf_text(&file->text) : NULL;
    for (size_t at = 0; text && at < file->text.len && vec_push(&file->lines, text + at) == 0;) {
        const char *newline = memchr(text + at, '\n', file->text.len - at);
        size_t end = newline ? (size_t)(newline - text) : file->text.len;
        text[end - (end > at && text[end - 1] == '\r')] = '\0';
        at = end + 1;
    }
}

static bool is_newer(const struct stat *source, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && (source->st_mtim.tv_sec != other.st_mtim.tv_sec
                                           ? source->st_mtim.tv_sec > other.st_mtim.tv_sec
                                           : source->st_mtim.tv_nsec > other.st_mtim.tv_nsec);
}

void source_file_read(struct source_file *file, const char *path, uid_t author, const char *folder,
                      const char *const build_outputs[2])
{
    struct stat info;
    *file = (struct source_file){0};
    GUARD(fd_close) int fd = open_source(path, author, folder, &info);
    if (fd < 0) {
        buf_printf(&file->note, "cannot read %s: %s; --source-dir DIR says where it is", path,
                   errno == EINVAL ? "it is no regular file"
                   : errno == EACCES && geteuid() == 0 && author
                       ? "the owner of the binary that names it may not"
                       : strerror(errno));
    } else if (info.st_size > LIMIT_SOURCE_FILE) {
        buf_printf(&file->note, "%s is over %d MiB, and is not shown", path,
                   LIMIT_SOURCE_FILE >> 20);
    } else {
        read_lines(file, fd, (size_t)info.st_size);
        if (is_newer(&info, build_outputs[0]) || is_newer(&info, build_outputs[1]))
            buf_printf(&file->note, "%s is newer than the build, so its lines may have moved",
                       path);
    }
}

const char *source_file_line(const struct source_file *file, uint64_t number)
{
    return number - 1 < file->lines.len ? file->lines.items[number - 1] : NULL;
}
