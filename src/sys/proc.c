#include "sys/proc.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"
#include "sys/file.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

enum {
    STAT_BYTES = 2048,
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_USER_TIME = 14,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_RESIDENT = 24,
};

static int gone_if_missing(int rc)
{
    return rc == -ENOENT ? -ESRCH : rc;
}

static uint64_t field_number(const char *text, const char *key, int base)
{
    const char *value = file_field(text, key);
    return value ? strtoull(value, NULL, base) : 0;
}

/* The last of a line of pids, one for each nested namespace. */
static pid_t innermost(const char *pids)
{
    const char *last = pids ? memrchr(pids, '\t', strcspn(pids, "\n")) : NULL;
    return pids ? (pid_t)strtol(last ? last : pids, NULL, 10) : 0;
}

int proc_task(pid_t tid, struct proc_task *task)
{
    struct path path;
    GUARD(buf_fini) struct buf status = {0};
    TRY(gone_if_missing(
        file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/status", tid), &status)));
    const char *text = buf_text(&status);
    const char *state = file_field(text, "State:");
    *task = (struct proc_task){
        .pid = (pid_t)field_number(text, "Tgid:", 10),
        .inner_pid = innermost(file_field(text, "NStgid:")),
        .running = state && *state == 'R',
        .uid = (uid_t)field_number(text, "Uid:", 10),
        .ended = !state || *state == 'Z' || *state == 'X',
        .threads = field_number(text, "Threads:", 10),
        .ignored_signals = field_number(text, "SigIgn:", 16),
        .peak_bytes = field_number(text, "VmHWM:", 10) * 1024,
    };
    return 0;
}

int proc_comm(pid_t tid, char comm[COMM_SIZE])
{
    struct path path;
    GUARD(fd_close) int fd = open(path_printf(&path, "/proc/%d/comm", tid), O_RDONLY | O_CLOEXEC);
    /* Not file_read(): spaces round a name are part of it. */
    ssize_t len = fd < 0 ? -1 : read(fd, comm, COMM_SIZE);
    int rc = len < 0 ? error_if_shortage(NULL, -errno) : 0;
    if (len > 0)
        comm[len - 1] = '\0';
    else
        snprintf(comm, COMM_SIZE, "?");
    return rc;
}

static int list_numbers(const char *path, pid_vec *numbers)
{
    GUARD(dir_close) DIR *dir = opendir(path);
    if (!dir)
        return -errno;
    for (const struct dirent *entry; (entry = dir_next(dir));) {
        uint64_t number;
        if (text_to_u64(entry->d_name, &number))
            TRY(vec_push(numbers, (pid_t)number));
    }
    return -errno;
}

int proc_threads(pid_t pid, pid_vec *tids)
{
    struct path path;
    return gone_if_missing(list_numbers(path_printf(&path, "/proc/%d/task", pid), tids));
}

/* As getdents64() gives it. */
struct kernel_dirent {
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

static long read_entries(int folder, char *entries, size_t size)
{
    long got = syscall(SYS_getdents64, folder, entries, size);
    return got < 0 ? gone_if_missing(-errno) : got;
}

/*
 * One getdents64() walks the threads from the oldest, and stops early if it stands on one that has
 * ended. The next resumes by position, which the ended threads have shifted.
 */
static int walk_threads(int folder, char *entries, size_t size, pid_vec *tids)
{
    for (int calls = 0;; calls++) {
        long got = read_entries(folder, entries, size);
        if (got <= 0)
            return got < 0 ? (int)got : calls == 1;
        for (long at = 0; at < got;) {
            const struct kernel_dirent *entry = (const void *)(entries + at);
            uint64_t tid;
            if (text_to_u64(entry->name, &tid))
                TRY(vec_push(tids, (pid_t)tid));
            at += entry->size;
        }
    }
}

int proc_threads_at_once(pid_t pid, pid_vec *tids)
{
    enum {
        ENTRY_BYTES = 32,
        SPARE_ENTRIES = 256
    };
    struct path path;
    GUARD(fd_close)
    int folder = open(path_printf(&path, "/proc/%d/task", pid), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat info;
    if (folder < 0 || fstat(folder, &info) < 0)
        return gone_if_missing(error_negate(errno));
    size_t size = (info.st_nlink + SPARE_ENTRIES) * ENTRY_BYTES; /* a link for each thread */
    char *entries = malloc(size);
    size_t before = tids->len;
    int at_once = entries ? walk_threads(folder, entries, size, tids) : -ENOMEM;
    free(entries);
    if (at_once < 0 || tids->len == before)
        return at_once < 0 ? at_once : -ESRCH;
    return at_once && faccessat(folder, path_printf(&path, "%d", *vec_last(tids)), F_OK, 0) == 0;
}

int proc_processes(pid_vec *pids)
{
    return list_numbers("/proc", pids);
}

/* Reads `count` tick counts that follow each other, as nanoseconds. */
static void take_ticks(const char *text, uint64_t *ns, size_t count)
{
    uint64_t tick = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < count; i++) {
        char *end;
        ns[i] = strtoull(text, &end, 10) * tick;
        text = end;
    }
}

static int read_stat(const char *path, struct proc_stat *stat)
{
    char text[STAT_BYTES];
    TRY(gone_if_missing(file_read(AT_FDCWD, path, text, sizeof text)));
    const char *name = strchr(text, '(');
    const char *name_end = strrchr(text, ')');
    const char *fields[STAT_RESIDENT + 1]; /* by their numbers in proc(5) */
    const char *at = name ? name_end : NULL;
    for (int number = STAT_STATE; number <= STAT_RESIDENT; number++) {
        at = at ? strchr(at, ' ') : NULL;
        if (!at)
            return -EBADMSG;
        fields[number] = ++at;
    }
    uint64_t ns[4];
    take_ticks(fields[STAT_USER_TIME], ns, ARRAY_LEN(ns));
    *stat = (struct proc_stat){
        .state = *fields[STAT_STATE],
        .parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
        .threads = strtoull(fields[STAT_THREADS], NULL, 10),
        .resident_pages = strtoull(fields[STAT_RESIDENT], NULL, 10),
        .start_ticks = strtoull(fields[STAT_START], NULL, 10),
        .own = {ns[0], ns[1]},
        .children = {ns[2], ns[3]},
    };
    snprintf(stat->comm, sizeof stat->comm, "%.*s", (int)(name_end - name - 1), name + 1);
    return 0;
}

int proc_process_stat(pid_t pid, struct proc_stat *stat)
{
    struct path path;
    return read_stat(path_printf(&path, "/proc/%d/stat", pid), stat);
}

int proc_thread_stat(pid_t pid, pid_t tid, struct proc_stat *stat)
{
    struct path path;
    return read_stat(path_printf(&path, "/proc/%d/task/%d/stat", pid, tid), stat);
}

int proc_process_times(pid_t pid, struct cpu_times *times)
{
    struct proc_stat stat;
    TRY(proc_process_stat(pid, &stat));
    *times = (struct cpu_times){stat.own.user_ns + stat.children.user_ns,
                                stat.own.system_ns + stat.children.system_ns};
    return 0;
}

int proc_thread_times(pid_t tid, struct cpu_times *times)
{
    struct proc_stat stat;
    TRY(proc_thread_stat(tid, tid, &stat));
    *times = stat.own;
    return 0;
}

int proc_cpu_times(int cpu, struct cpu_times *times)
{
    GUARD(buf_fini) struct buf stat = {0};
    TRY(file_read_all(AT_FDCWD, "/proc/stat", &stat));
    char key[24];
    snprintf(key, sizeof key, "cpu%d ", cpu);
    const char *line = file_field(buf_text(&stat), key);
    if (!line)
        return -ENODEV;
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        FIELDS
    };
    uint64_t ns[FIELDS];
    take_ticks(line, ns, FIELDS);
    *times = (struct cpu_times){ns[USER] + ns[NICE], ns[SYSTEM] + ns[IRQ] + ns[SOFTIRQ]};
    return 0;
}

int proc_time_namespace_offset(int64_t *ns)
{
    *ns = 0;
    char text[256];
    int rc = file_read(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof text);
    const char *offset = file_field(text, "monotonic");
    if (!offset)
        return error_if_shortage(NULL, rc);
    char *rest;
    int64_t seconds = strtoll(offset, &rest, 10);
    *ns = seconds * (int64_t)NS_PER_SEC + strtoll(rest, NULL, 10);
    return 0;
}

int proc_open_files(void)
{
    GUARD(pid_vec_fini) pid_vec fds = {0};
    TRY(error_if_shortage(NULL, list_numbers("/proc/self/fd", &fds)));
    /* One of them was the listing's own. */
    return fds.len ? (int)fds.len - 1 : 3;
}

int proc_pidfd(pid_t pid)
{
    long fd = syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? -errno : (int)fd;
}

pid_t proc_own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}
