#include "sys/output.h"

int output_failure(const char *path, int rc, struct tally_error *err)
{
    return error_set(err, -rc, "cannot write %.200s: %s", path, strerror(-rc));
}

void output_hold_signals(sigset_t *before)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t held;
    sigemptyset(&held);
    array_each(number, numbers)
        sigaddset(&held, *number);
    pthread_sigmask(SIG_BLOCK, &held, before);
}

static bool is_in_shared_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct path folder;
    struct stat info;
    path_printf(&folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    return stat(folder.text, &info) < 0 || info.st_mode & S_IWOTH;
}

static int follow_link(struct output *output)
{
    output->exists = stat(output->path, &output->info) == 0;
    if (!output->exists)
        return errno == ENOENT ? 0 : -errno;
    /* realpath() ignores fs.protected_symlinks, so its answer must match stat()'s. */
    struct stat found;
    struct path real;
    errno = 0;
    if (S_ISREG(output->info.st_mode) && realpath(output->path, real.text) &&
        lstat(real.text, &found) == 0 && file_is_same(&found, &output->info))
        output->target = real;
    return error_if_shortage(NULL, -errno);
}

int output_find(struct output *output, const char *path, struct tally_error *err)
{
    *output = (struct output){path};
    path_printf(&output->target, "%s", path);
    if (lstat(path, &output->info) < 0)
        return errno == ENOENT && *path ? 0 : output_failure(path, -errno, err);
    uid_t owner = output->info.st_uid;
    output->exists = true;
    output->is_link = S_ISLNK(output->info.st_mode);
    int rc = output->is_link ? follow_link(output) : 0;
    if (rc < 0)
        return output_failure(path, rc, err);
    bool is_fifo = output->exists && S_ISFIFO(output->info.st_mode);
    /* The links of /proc and /dev/fd are the kernel's own. */
    if (owner == 0 || owner == geteuid() || after_prefix(path, "/proc/") ||
        after_prefix(path, "/dev/std"))
        return 0;
    if ((output->is_link && (!output->exists || output->info.st_uid != owner)) ||
        (is_fifo && is_in_shared_folder(path)))
        return error_set_hint(err, EACCES, "remove it, or choose another name",
                              "cannot write %.200s: it is a %s that another user has made", path,
                              output->is_link ? "link" : "FIFO");
    return 0;
}

int output_open(const struct output *output, int flags)
{
    flags |= O_WRONLY | O_CLOEXEC | O_NOCTTY | (output->is_link ? 0 : O_NOFOLLOW);
    if (!output->exists || S_ISREG(output->info.st_mode))
        flags |= O_NONBLOCK | (output->exists ? 0 : O_CREAT);
    int fd = (int)TEMP_FAILURE_RETRY(open(output->path, flags, 0666));
    if (fd < 0 || !output->exists)
        return fd < 0 ? -errno : fd;
    /* Compare owner and type, not the inode: another run may have replaced the file. */
    struct stat opened;
    int rc =
        fstat(fd, &opened) < 0 ? -errno
        : opened.st_uid != output->info.st_uid || (opened.st_mode ^ output->info.st_mode) & S_IFMT
            ? -ESTALE
            : fd;
    if (rc < 0)
        close(fd);
    return rc;
}
