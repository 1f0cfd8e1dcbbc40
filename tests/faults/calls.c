/* Names for system calls and what they act on. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracee.h"

enum object {
    NOTHING,
    DESCRIPTOR, /* the first argument */
    MAPPED,     /* the fifth */
    PATH,       /* the first */
    PATH_AT,    /* the first two */
};

// clang-format off
#define CALL(name, object) {SYS_##name, #name, object}
#define ALIAS(name, other, object) {SYS_##name, #other, object}

static const struct kind {
    long number;
    const char *name;
    enum object object;
} kinds[] = {
    CALL(read, DESCRIPTOR), ALIAS(pread64, read, DESCRIPTOR), CALL(write, DESCRIPTOR),
    ALIAS(pwrite64, write, DESCRIPTOR), ALIAS(writev, send, DESCRIPTOR), ALIAS(readv, recv, DESCRIPTOR),
    CALL(close, DESCRIPTOR), CALL(ioctl, DESCRIPTOR),
    CALL(fsync, DESCRIPTOR), CALL(ftruncate, DESCRIPTOR), CALL(fchmod, DESCRIPTOR),
    CALL(fchown, DESCRIPTOR), CALL(getdents64, DESCRIPTOR), CALL(mmap, MAPPED),
    ALIAS(sendto, send, DESCRIPTOR), ALIAS(sendmsg, send, DESCRIPTOR),
    ALIAS(recvfrom, recv, DESCRIPTOR), ALIAS(openat, open, PATH_AT),
    ALIAS(newfstatat, stat, PATH_AT), ALIAS(fstat, stat, DESCRIPTOR), ALIAS(statx, stat, PATH_AT),
    ALIAS(faccessat, access, PATH_AT), ALIAS(faccessat2, access, PATH_AT),
    ALIAS(readlinkat, readlink, PATH_AT), ALIAS(renameat, rename, PATH_AT),
    ALIAS(mkdirat, mkdir, PATH_AT), CALL(fstatfs, DESCRIPTOR), CALL(execve, NOTHING),
    CALL(perf_event_open, NOTHING), CALL(clone, NOTHING), ALIAS(clone3, clone, NOTHING),
    CALL(wait4, NOTHING), ALIAS(ppoll, poll, NOTHING), ALIAS(epoll_pwait, epoll_wait, NOTHING),
    CALL(epoll_ctl, NOTHING), CALL(epoll_create1, NOTHING), CALL(eventfd2, NOTHING),
    CALL(signalfd4, NOTHING), CALL(timerfd_create, NOTHING), CALL(pidfd_open, NOTHING),
    CALL(pipe2, NOTHING), CALL(socketpair, NOTHING), CALL(socket, NOTHING), CALL(bind, NOTHING),
    CALL(listen, NOTHING), CALL(accept4, NOTHING), CALL(memfd_create, NOTHING),
    CALL(inotify_init1, NOTHING), CALL(dup, NOTHING), CALL(clock_nanosleep, NOTHING),
    CALL(madvise, NOTHING), CALL(sched_setaffinity, NOTHING), CALL(prlimit64, NOTHING),
    CALL(fsopen, NOTHING), CALL(fsmount, NOTHING), CALL(mprotect, NOTHING),
#ifdef __x86_64__
    CALL(access, PATH), CALL(readlink, PATH), CALL(rename, PATH), CALL(mkdir, PATH),
    CALL(poll, NOTHING), CALL(epoll_wait, NOTHING), ALIAS(vfork, clone, NOTHING),
#endif
};
// clang-format on

static void descriptor_name(pid_t tid, int fd, char *name)
{
    if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
        snprintf(name, NAME_BYTES, fd == STDOUT_FILENO ? "stdout" : "stderr");
    else
        tracee_descriptor(tid, fd, name);
}

static void path_name(pid_t tid, int folder, uint64_t address, char *name)
{
    char path[NAME_BYTES] = "";
    process_memory_read(tid, address, path, sizeof path - 1);
    if (path[0] != '/' && folder == AT_FDCWD)
        snprintf(name, NAME_BYTES, ".");
    else if (path[0] != '/')
        descriptor_name(tid, folder, name);
    size_t len = strlen(name);
    snprintf(name + len, NAME_BYTES - len, "%s%.400s", len && path[0] ? "/" : "", path);
}

/* Leaves out what differs between runs: the working folder, temporary suffixes and numbers. */
static void add_steady(const char *object, char *to, const char *end)
{
    static char here[NAME_BYTES];
    size_t len = *here || getcwd(here, sizeof here) ? strlen(here) : 0;
    const char *inside = strncmp(object, here, len) == 0 ? object + len : NULL;
    inside = object[0] == '.' ? object + 1 : inside;
    if (inside) {
        snprintf(to, (size_t)(end - to), ".%.*s", (int)strcspn(inside, ".-#"), inside);
        return;
    }
    /* The thousands of tracepoints count as one. A private mount of tracefs has no path. */
    const char *events = strstr(object, "tracing/events/");
    const char *top = object + strspn(object, "/");
    if (strncmp(top, "events/", strlen("events/")) == 0)
        events = top + strlen("events/");
    while (*object && object != events && to + 1 < end) {
        size_t digits = strspn(object, "0123456789");
        *to++ = (char)(digits ? '#' : *object);
        object += digits ? digits : 1;
    }
    *to = '\0';
}

static const struct kind *kind_of(const struct call *call)
{
    static const struct kind duplicate = {SYS_fcntl, "dup", NOTHING};
    if (call->number == SYS_fcntl)
        return call->args[1] == F_DUPFD || call->args[1] == F_DUPFD_CLOEXEC ? &duplicate : NULL;
    /* What neither waits nor changes anything cannot fail. */
    if ((call->number == SYS_prlimit64 && !call->args[2]) ||
        (call->number == SYS_wait4 && call->args[2] & WNOHANG))
        return NULL;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].number == call->number)
            return &kinds[i];
    return NULL;
}

bool call_name(const struct call *call, char name[NAME_BYTES])
{
    const struct kind *kind = kind_of(call);
    if (!kind)
        return false;
    char object[NAME_BYTES] = "";
    if (kind->object == DESCRIPTOR || kind->object == MAPPED)
        descriptor_name(call->tid, (int)call->args[kind->object == MAPPED ? 4 : 0], object);
    else if (kind->object == PATH)
        path_name(call->tid, AT_FDCWD, call->args[0], object);
    else if (kind->object == PATH_AT)
        path_name(call->tid, (int)call->args[0], call->args[1], object);
    int len = snprintf(name, NAME_BYTES, "%s ", kind->name);
    add_steady(object, name + len, name + NAME_BYTES);
    return true;
}
