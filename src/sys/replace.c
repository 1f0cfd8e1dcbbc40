#include "sys/replace.h"

#include <stdio.h>
#include <sys/stat.h>

#include "sys/clock.h"
#include "sys/file.h"

struct replacement {
    struct path target, temporary; /* the second is empty if the target is written directly */
    int fd;
};

static void replacement_fini(struct replacement *r)
{
    fd_close(&r->fd);
    if (r->temporary.text[0])
        unlink(r->temporary.text);
}

static int begin(struct replacement *r, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!*path || (exists && S_ISDIR(old.st_mode)))
        return *path ? -EISDIR : -ENOENT;
    if (exists && access(path, W_OK) < 0)
        return -errno;
    if (exists && !S_ISREG(old.st_mode))
        return 0;
    if (!realpath(path, r->target.text))
        path_printf(&r->target, "%s", path);
    path_printf(&r->temporary, "%s.%llx", r->target.text, (unsigned long long)clock_now());
    r->fd = open(r->temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (r->fd < 0) {
        r->temporary.text[0] = '\0';
        return error_negate(errno);
    }
    if (exists)
        fchmod(r->fd, old.st_mode & 0777);
    return 0;
}

static int complete(struct replacement *r, const char *path, const struct buf *contents)
{
    if (r->fd < 0) {
        r->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return r->fd < 0 ? -errno : buf_write(contents, r->fd);
    }
    TRY(buf_write(contents, r->fd));
    if (fsync(r->fd) < 0 || rename(r->temporary.text, r->target.text) < 0)
        return -errno;
    r->temporary.text[0] = '\0';
    return 0;
}

static int replace(const char *path, const struct buf *contents, struct tally_error *err)
{
    GUARD(replacement_fini) struct replacement r = {.fd = -1};
    int rc = begin(&r, path);
    if (rc == 0 && contents)
        rc = complete(&r, path, contents);
    return rc < 0 ? error_set(err, -rc, "cannot write %.200s: %s", path, strerror(-rc)) : 0;
}

int replace_check(const char *path, struct tally_error *err)
{
    return replace(path, NULL, err);
}

int replace_file(const char *path, const struct buf *contents, struct tally_error *err)
{
    return contents->failed ? error_oom(err) : replace(path, contents, err);
}
