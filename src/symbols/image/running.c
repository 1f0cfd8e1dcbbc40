#include "symbols/image/running.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "sys/clock.h"
#include "sys/foreign.h"
#include "sys/proc.h"

enum {
    COMPARED_PLACES = 32,
    COMPARED_BYTES = 512,
    START_TIME_FIELD = 22, /* of /proc/PID/stat */
};

static bool is_running(pid_t tid, int *failure)
{
    struct proc_task task;
    return error_keep_shortage(failure, proc_task(tid, &task)) == 0 && !task.ended;
}

pid_t running_thread(pid_t pid, int *failure)
{
    if (is_running(pid, failure))
        return pid;
    GUARD(pid_vec_fini) pid_vec tids = {0};
    error_keep_shortage(failure, proc_threads(pid, &tids));
    vec_each(tid, &tids)
        if (*tid != pid && is_running(*tid, failure))
            return *tid;
    return 0;
}

uint64_t running_age(pid_t pid, int *failure)
{
    struct path path;
    char text[2048];
    int rc = file_read(AT_FDCWD, path_printf(&path, "/proc/%d/stat", pid), text, sizeof text);
    const char *at = error_keep_shortage(failure, rc) < 0 ? NULL : strrchr(text, ')');
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return UINT64_MAX;
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return timespec_ns(now) -
           strtoull(at, NULL, 10) * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* A new file often gets the inode of one that was deleted. Only some file systems tell them apart.
 */
static bool has_other_generation(int fd, uint64_t generation)
{
    unsigned long own = 0;
    return generation && ioctl(fd, FS_IOC_GETVERSION, &own) == 0 && own && own != generation;
}

static bool is_other_build(int fd, const struct stat *info, const struct file_identity *identity,
                           int *failure)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    error_keep_file_failure(failure, copy < 0 ? errno : 0);
    struct binary *binary = copy < 0 ? NULL : binary_open_fd(copy, info, failure);
    bool is_same =
        binary && binary_has_build_id(binary, identity->build_id, identity->build_id_size);
    binary_close(binary);
    return !is_same;
}

static int open_if_same(const char *path, const struct file_identity *identity, uint64_t generation,
                        struct stat *info, int *failure)
{
    int fd = foreign_open(path, info);
    error_keep_file_failure(failure, fd < 0 ? errno : 0);
    /* Not the device: overlayfs and btrfs report another one to stat() than to the mapping. */
    if (fd >= 0 && (identity->build_id_size
                        ? is_other_build(fd, info, identity, failure)
                        : info->st_ino != identity->inode || has_other_generation(fd, generation)))
        fd_close(&fd);
    return fd;
}

int running_open_file(struct mapped_range range, const struct file_identity *identity,
                      uint64_t generation, struct stat *info, int *failure)
{
    int fd = open_if_same(identity->path, identity, generation, info, failure);
    pid_t tid = fd < 0 ? running_thread(range.pid, failure) : 0;
    if (!tid)
        return fd;
    struct path path;
    fd = open_if_same(path_printf(&path, "/proc/%d/root%s", tid, identity->path), identity,
                      generation, info, failure);
    if (fd < 0)
        fd = open_if_same(path_printf(&path, "/proc/%d/exe", tid), identity, generation, info,
                          failure);
    if (fd < 0)
        fd = open_if_same(path_printf(&path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                                      range.start, range.end),
                          identity, generation, info, failure);
    return fd;
}

bool running_code_equals(struct mapped_range range, const struct binary *binary, uint64_t file_off)
{
    static const char zeros[COMPARED_BYTES];
    pid_t tid = file_off < binary->size ? running_thread(range.pid, binary->failure) : 0;
    if (!tid)
        return false;
    struct path path;
    /* process_vm_readv() would wait for a page that userfaultfd has yet to fill. */
    GUARD(fd_close)
    int memory = open(path_printf(&path, "/proc/%d/mem", tid), O_RDONLY | O_CLOEXEC);
    error_keep_shortage(binary->failure, memory < 0 ? -errno : 0);
    uint64_t len = min_u64(range.end - range.start, binary->size - file_off);
    size_t size = min_u64(len, COMPARED_BYTES);
    bool has_content = false;
    for (uint64_t i = 0; memory >= 0 && i < COMPARED_PLACES; i++) {
        uint64_t at = (len - size) * i / (COMPARED_PLACES - 1);
        char stored[COMPARED_BYTES];
        char loaded[COMPARED_BYTES];
        if (!binary_read(binary, file_off + at, stored, size) ||
            pread(memory, loaded, size, (off_t)(range.start + at)) != (ssize_t)size ||
            memcmp(stored, loaded, size) != 0)
            return false;
        has_content |= memcmp(stored, zeros, size) != 0;
    }
    return has_content;
}
