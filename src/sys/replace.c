#include "sys/replace.h"

#include <signal.h>
#include <stdio.h>

#include "sys/clock.h"
#include "sys/output.h"

struct replacement {
    struct output old;
    struct path temporary; /* empty if the target is written directly */
    int fd;
    bool holds_signals;
    sigset_t mask; /* the one to go back to */
};

static void replacement_fini(struct replacement *r)
{
    fd_close(&r->fd);
    if (r->temporary.text[0])
        unlink(r->temporary.text);
    if (r->holds_signals)
        pthread_sigmask(SIG_SETMASK, &r->mask, NULL);
}

static int begin(struct replacement *r)
{
    const struct output *old = &r->old;
    if (old->exists && S_ISDIR(old->info.st_mode))
        return -EISDIR;
    if (old->exists && access(old->path, W_OK) < 0)
        return -errno;
    if (old->exists && !S_ISREG(old->info.st_mode))
        return 0;
    output_hold_signals(&r->mask);
    r->holds_signals = true;
    path_printf(&r->temporary, "%s.%llx", old->target.text, (unsigned long long)clock_now());
    mode_t mode = old->exists ? old->info.st_mode & 0777 : 0666;
    r->fd = open(r->temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (r->fd < 0) {
        r->temporary.text[0] = '\0';
        return error_negate(errno);
    }
    if (old->exists)
        fchmod(r->fd, mode);
    return 0;
}

/* NFS reports a full disk only when a descriptor is closed. */
static int flush(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -1 : close(copy);
}

static int complete(struct replacement *r, const struct buf *contents, int (*flush_fd)(int fd))
{
    if (r->fd < 0) {
        r->fd = output_open(&r->old, 0);
        return r->fd < 0 ? r->fd : buf_write(contents, r->fd);
    }
    TRY(buf_write(contents, r->fd));
    if (flush_fd(r->fd) < 0 || rename(r->temporary.text, r->old.target.text) < 0)
        return -errno;
    r->temporary.text[0] = '\0';
    return 0;
}

static int replace(const char *path, const struct buf *contents, struct tally_error *err)
{
    GUARD(replacement_fini) struct replacement r = {.fd = -1};
    TRY(output_find(&r.old, path, err));
    int rc = begin(&r);
    if (rc == 0 && contents)
        rc = complete(&r, contents, fsync);
    return rc < 0 ? output_failure(path, rc, err) : 0;
}

int replace_check(const char *path, struct tally_error *err)
{
    return replace(path, NULL, err);
}

int replace_file(const char *path, const struct buf *contents, struct tally_error *err)
{
    return contents->failed ? error_oom(err) : replace(path, contents, err);
}

static bool is_lack_of_room(int rc)
{
    return rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG;
}

static int overwrite(int fd, const struct buf *contents)
{
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)contents->len) < 0 && is_lack_of_room(-errno))
        return -errno;
    TRY(buf_write(contents, fd));
    return ftruncate(fd, (off_t)contents->len) < 0 ? -errno : 0;
}

int replace_contents(const char *path, int *fd, const struct buf *contents)
{
    struct stat info;
    if (fstat(*fd, &info) < 0)
        return -errno;
    if (!S_ISREG(info.st_mode) || !info.st_size)
        return buf_write(contents, *fd);
    GUARD(replacement_fini) struct replacement r = {.fd = -1};
    /* Renaming over the file would break its hard links, or a descriptor that the shell holds. */
    if (info.st_nlink != 1 || after_prefix(path, "/dev/fd/") || after_prefix(path, "/proc/") ||
        output_find(&r.old, path, NULL) < 0 || !r.old.exists || !file_is_same(&info, &r.old.info))
        return overwrite(*fd, contents);
    int rc = begin(&r);
    if (is_lack_of_room(rc))
        return rc;
    if (rc < 0 || fchown(r.fd, info.st_uid, info.st_gid) < 0)
        return overwrite(*fd, contents);
    rc = complete(&r, contents, flush);
    if (rc == -EBUSY) /* a container has the file as a mount */
        return overwrite(*fd, contents);
    TRY(rc);
    fd_close(fd);
    *fd = r.fd;
    r.fd = -1;
    return 0;
}
