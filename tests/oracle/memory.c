#include "memory.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static pid_t process;
static int writable;

static int open_in_proc(const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, name);
    int fd = open(path, flags);
    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

void memory_open(pid_t pid)
{
    process = pid;
    writable = open_in_proc("mem", O_WRONLY);
}

size_t memory_read(uint64_t addr, void *bytes, size_t size)
{
    struct iovec remote = {(void *)addr, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t got = process_vm_readv(process, &(struct iovec){bytes, size}, 1, &remote, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

uint64_t memory_word(uint64_t addr, size_t size)
{
    uint64_t value = 0;
    memory_read(addr, &value, size);
    return value;
}

void memory_write(uint64_t addr, const void *bytes, size_t size)
{
    if (pwrite(writable, bytes, size, (off_t)addr) != (ssize_t)size)
        err(1, "writing to the program's memory");
}

uint64_t memory_entry_point(size_t word)
{
    int fd = open_in_proc("auxv", O_RDONLY);
    uint64_t type = 0;
    uint64_t value = 0;
    while (type != AT_ENTRY)
        if (read(fd, &type, word) <= 0 || read(fd, &value, word) <= 0)
            errx(1, "the program has no entry point");
    close(fd);
    return value;
}
