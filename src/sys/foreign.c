#include "sys/foreign.h"

#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>

#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

enum {
    STORED_ONLY = 1 << 0,
    NO_LINKS = 1 << 1,
};

static bool is_stored(int fd)
{
    static const uint32_t interfaces[] = {
        PROC_SUPER_MAGIC, SYSFS_MAGIC,        DEBUGFS_MAGIC,       TRACEFS_MAGIC,  SECURITYFS_MAGIC,
        BPF_FS_MAGIC,     CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC, SELINUX_MAGIC,
        NSFS_MAGIC,       XENFS_SUPER_MAGIC,  ANON_INODE_FS_MAGIC, PSTOREFS_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    errno = EINVAL;
    array_each(magic, interfaces)
        if ((uint32_t)system.f_type == *magic)
            return false;
    return true;
}

static int open_checked(int dir, const char *path, unsigned rules, struct stat *info)
{
    int follow = rules & NO_LINKS ? O_NOFOLLOW : 0;
    /* O_PATH calls no driver, and pins the file even if the path is replaced meanwhile. */
    GUARD(fd_close) int place = openat(dir, path, O_PATH | O_CLOEXEC | follow);
    if (place < 0 || fstat(place, info) < 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(info->st_mode) || (rules & NO_LINKS && info->st_nlink > 1) ||
        (rules & STORED_ONLY && !is_stored(place)))
        return -1;
    struct path again;
    int fd = open(path_printf(&again, "/proc/self/fd/%d", place), READ_FLAGS);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    /* Without /proc, as in an empty chroot, a swap can only be noticed afterwards. */
    struct stat opened;
    fd = openat(dir, path, READ_FLAGS | follow);
    if (fd < 0)
        return fd;
    errno = EINVAL;
    if (fstat(fd, &opened) < 0 || !file_is_same(info, &opened))
        fd_close(&fd);
    return fd;
}

int open_regular(const char *path, struct stat *info)
{
    return open_checked(AT_FDCWD, path, 0, info);
}

int foreign_open(const char *path, struct stat *info)
{
    return open_checked(AT_FDCWD, path, STORED_ONLY, info);
}

int foreign_open_unlinked(int dir, const char *path, struct stat *info)
{
    return open_checked(dir, path, STORED_ONLY | NO_LINKS, info);
}

int foreign_open_as(uid_t user, const char *path, struct stat *info)
{
    if (geteuid() != 0 || user == 0)
        return foreign_open(path, info);
    /* These affect only this thread, and drop root's file capabilities too. */
    gid_t own_group = (gid_t)setfsgid(NOBODY);
    uid_t own_user = (uid_t)setfsuid(user);
    int fd = foreign_open(path, info);
    int saved = errno;
    setfsuid(own_user);
    setfsgid(own_group);
    errno = saved;
    /* Root's supplementary groups still apply, so group permission proves nothing. */
    if (fd >= 0 && info->st_uid != user && !(info->st_mode & S_IROTH)) {
        fd_close(&fd);
        errno = EACCES;
    }
    return fd;
}

const char *descriptor_path(int fd, struct path *path)
{
    struct path link;
    ssize_t len =
        readlink(path_printf(&link, "/proc/self/fd/%d", fd), path->text, sizeof path->text - 1);
    path->text[len < 0 ? 0 : len] = '\0';
    return path->text;
}
