#include "sys/tracefs.h"

#include <linux/mount.h>
#include <sys/syscall.h>

#include "sys/mounts.h"

#define MOUNT_POINT "/sys/kernel/tracing"
#define REMOUNT_HINT                                                         \
    "run as root, or open it to your group: sudo mount -o remount,gid=$(id " \
    "-g),mode=750 " MOUNT_POINT

static int open_root(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, "events", R_OK | X_OK, AT_EACCESS) < 0)
        fd_close(&fd);
    return fd < 0 ? -errno : fd;
}

static int mount_detached(void)
{
    GUARD(fd_close) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;
    long fd = syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return fd < 0 ? -errno : (int)fd;
}

int tracefs_open(struct tally_error *err)
{
    struct path path;
    int fd = open_root(path_sysfs(&path, "kernel/tracing"));
    if (fd == -ENOENT)
        fd = open_root(path_printf(&path, MOUNT_POINT));
    if (fd == -ENOENT) {
        int rc = mounts_find("tracefs", NULL, &path);
        TRY(error_if_shortage(err, rc));
        fd = rc == 0 ? open_root(path.text) : fd;
    }
    if (fd >= 0)
        return fd;
    if (fd != -ENOENT)
        return tracefs_refusal(-fd, path.text, err);

    fd = mount_detached();
    if (fd >= 0)
        return fd;
    TRY(error_if_shortage(err, fd));
    if (fd == -ENODEV)
        return error_set_hint(err, ENODEV, "use a kernel built with CONFIG_FTRACE",
                              "this kernel has no tracefs");
    return error_set_hint(err, EACCES,
                          "run as root, or: sudo mount -t tracefs -o gid=$(id -g),mode=750 "
                          "tracefs " MOUNT_POINT,
                          "tracefs is not mounted, and this user may not mount it");
}

int tracefs_refusal(int code, const char *file, struct tally_error *err)
{
    if (code != EACCES && code != EPERM)
        return error_set(err, code, "cannot read %s in tracefs: %s", file, file_strerror(-code));
    return error_set_hint(err, EACCES, REMOUNT_HINT,
                          "the file modes of tracefs keep this user out of %s", file);
}
