#include "tracee.h"

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr)
bool process_memory_read(pid_t tid, uint64_t address, void *to, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) > 0;
}

void tracee_write(pid_t tid, uint64_t address, const void *from, size_t size)
{
    process_vm_writev(tid, &(struct iovec){(void *)from, size}, 1,
                      &(struct iovec){(void *)address, size}, 1, 0);
}
// NOLINTEND(performance-no-int-to-ptr)

static void transfer(enum __ptrace_request request, pid_t tid, long set, void *data, size_t size)
{
    if (ptrace(request, tid, set, &(struct iovec){data, size}) < 0 && errno != ESRCH)
        err(2, "cannot reach the registers of %d", tid);
}

static void set_register(pid_t tid, size_t offset, uint64_t value)
{
    uint64_t words[sizeof(struct user_regs_struct) / sizeof(uint64_t)];
    transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, words, sizeof words);
    words[offset / sizeof *words] = value;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, words, sizeof words);
}

#ifdef __x86_64__
#define RESULT rax
#define THIRD_ARGUMENT rdx

void tracee_skip_call(pid_t tid)
{
    set_register(tid, offsetof(struct user_regs_struct, orig_rax), UINT64_MAX);
}
#else
#define RESULT regs[0]
#define THIRD_ARGUMENT regs[2]

void tracee_skip_call(pid_t tid)
{
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(int){-1}, sizeof(int));
}
#endif

void tracee_set_third_argument(pid_t tid, uint64_t value)
{
    set_register(tid, offsetof(struct user_regs_struct, THIRD_ARGUMENT), value);
}

void tracee_set_result(pid_t tid, long value)
{
    set_register(tid, offsetof(struct user_regs_struct, RESULT), (uint64_t)value);
}

void tracee_descriptor(pid_t tid, int fd, char name[NAME_BYTES])
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    ssize_t len = readlink(path, name, NAME_BYTES - 1);
    name[len < 0 ? 0 : len] = '\0';
}
