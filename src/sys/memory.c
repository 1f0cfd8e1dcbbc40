#include "sys/memory.h"

#include <sys/uio.h>

#include "sys/file.h"

size_t process_memory_read(pid_t tid, uint64_t addr, void *bytes, size_t size)
{
    struct iovec remote = {(void *)(uintptr_t)addr, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t got = process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &remote, 1, 0);
    if (got < 0 && errno == ENOSYS) { /* as in Debian 12's gVisor */
        struct path path;
        GUARD(fd_close)
        int fd = open(path_printf(&path, "/proc/%d/mem", tid), O_RDONLY | O_CLOEXEC);
        got = fd < 0 ? -1 : pread(fd, bytes, size, (off_t)addr);
    }
    return got < 0 ? 0 : (size_t)got;
}
