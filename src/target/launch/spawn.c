#include "target/launch/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/ring/ring.h"
#include "sys/probe.h"
#include "sys/proc.h"
#include "sys/tracefs.h"

static void reap(pid_t pid, int *status)
{
    TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
}

int spawn_cannot_start(struct tally_error *err)
{
    return error_set(err, errno, "cannot start a process: %s", strerror(errno));
}

int spawn_exec_failure(struct child *child, int code, struct tally_error *err)
{
    reap(child->pid, NULL);
    child->pid = 0;
    child->exec_failed = true;
    const char *name = child->argv[0];
    if (code == ENOENT && strchr(name, '/') && access(name, F_OK) == 0)
        return error_set(err, ENOENT, "cannot run '%.200s': its interpreter was not found", name);
    int rc = error_set(err, code, "cannot run '%.200s': %s", name,
                       code == ENOENT && !strchr(name, '/') ? "command not found" : strerror(code));
    if (code == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
        error_hint(err, "did you mean './%s'?", name);
    else if (code == ENOENT && strchr(name, ' '))
        error_hint(err, "for a line of shell, write sh -c '%.200s'", name);
    return rc;
}

/* Returns only on failure, with the errno. It makes only system calls, as vfork() requires. */
static int exec_workload(const struct child *child)
{
    for (int fd = 0; fd < (int)ARRAY_LEN(child->options.stdio); fd++)
        if (child->options.stdio[fd] >= 0 && dup2(child->options.stdio[fd], fd) < 0)
            return errno;
    if (child->options.ends_with_us) {
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0)
            return errno;
        if (getppid() != child->parent) /* it ended before the signal was set */
            return ESRCH;
    }
    signals_restore(child->signals);
    execvp(child->argv[0], child->argv);
    return errno;
}

static int start_directly(struct child *child, struct tally_error *err)
{
    /* posix_spawn() cannot restore a limit, and glibc's leaves two signals ignored. */
    volatile int failure = 0;
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0) {
        failure = exec_workload(child); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(127);
    }
    if (pid < 0)
        return spawn_cannot_start(err);
    child->pid = pid;
    return failure ? spawn_exec_failure(child, failure, err) : 0;
}

static bool send_int(int socket, int value)
{
    return send(socket, &value, sizeof value, MSG_NOSIGNAL) == sizeof value;
}

/* False at the end of the stream. */
static bool receive_int(int socket, int *value)
{
    return TEMP_FAILURE_RETRY(recv(socket, value, sizeof *value, 0)) == sizeof *value;
}

static _Noreturn void wait_then_exec(const struct child *child, int socket)
{
    int word;
    if (child->mode == SPAWN_RELAYED) {
        if (!receive_int(socket, &word))
            _exit(125);
        /* CLONE_PARENT makes the workload tally's child, so that tally can wait for it. */
        long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
        if (pid != 0)
            _exit(!send_int(socket, pid < 0 ? -errno : (int)pid));
    }
    if (!receive_int(socket, &word))
        _exit(125);
    send_int(socket, exec_workload(child));
    _exit(127);
}

int spawn_prepare(struct child *child, const struct signals *signals, char *const *argv,
                  enum spawn_mode mode, struct tally_error *err)
{
    struct spawn_options unchanged = {.stdio = {-1, -1, -1}};
    return spawn_prepare_with(child, signals, argv, mode, &unchanged, err);
}

int spawn_prepare_with(struct child *child, const struct signals *signals, char *const *argv,
                       enum spawn_mode mode, const struct spawn_options *options,
                       struct tally_error *err)
{
    *child = (struct child){.signals = signals,
                            .argv = argv,
                            .mode = mode,
                            .options = *options,
                            .parent = options->ends_with_us ? getpid() : 0,
                            .socket = -1};
    if (mode == SPAWN_DIRECT)
        return 0;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return spawn_cannot_start(err);
    pid_t pid = fork();
    if (pid == 0) {
        close(pair[0]);
        wait_then_exec(child, pair[1]);
    }
    fd_close(&pair[1]);
    if (pid < 0) {
        fd_close(&pair[0]);
        return spawn_cannot_start(err);
    }
    child->pid = pid;
    child->socket = pair[0];
    return 0;
}

int spawn_settle(struct child *child, struct tally_error *err)
{
    if (child->mode != SPAWN_RELAYED)
        return 0;
    int pid = -ECHILD;
    if (send_int(child->socket, 0))
        receive_int(child->socket, &pid);
    reap(child->pid, NULL);
    child->pid = pid > 0 ? pid : 0;
    errno = -pid;
    return pid > 0 ? 0 : spawn_cannot_start(err);
}

int spawn_release(struct child *child, struct tally_error *err)
{
    if (child->mode == SPAWN_DIRECT)
        return start_directly(child, err);
    int failure = 0;
    if (!send_int(child->socket, 0))
        return spawn_cannot_start(err);
    receive_int(child->socket, &failure); /* a successful exec closes the socket */
    fd_close(&child->socket);
    return failure ? spawn_exec_failure(child, failure, err) : 0;
}

void spawn_abandon(struct child *child)
{
    if (child->socket < 0)
        return;
    fd_close(&child->socket);
    if (child->pid)
        reap(child->pid, NULL);
    child->pid = 0;
}

enum spawn_mode spawn_mode_for(const struct target *target)
{
    /*
     * When every task is counted, the command must already exist, so that it gets events of its own
     * and does not inherit tally's.
     */
    if (target->kind != TARGET_COMMAND)
        return target_is_every_task(target) ? SPAWN_HELD : SPAWN_DIRECT;
    if (target->from_exec && target->inherit)
        return SPAWN_DIRECT;
    return target_logs_exits(target) ? SPAWN_RELAYED : SPAWN_HELD;
}

int spawn_failure_status(int rc)
{
    return rc == -ENOENT || rc == -ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int spawn_leaves_exit_record(void)
{
    union perf_attr attr = perf_dummy();
    GUARD(fd_close)
    int guard = perf_open(&attr, (struct perf_site){.cpu = -1}, -1); /* see open_guards() */
    attr.f.inherit = attr.f.inherit_stat = 1;
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = sched_getcpu()}, -1);
    GUARD(ring_unmap) struct ring ring = {0};
    int rc = guard < 0 ? guard : fd < 0 ? fd : ring_map(&ring, fd, 1);
    if (rc < 0) /* after any other failure, the events themselves will fail too, and say why */
        return error_is_shortage(-rc) ? rc : 1;
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        _exit(0);
    if (pid < 0)
        return error_is_shortage(errno) ? -errno : 1;
    reap(pid, NULL);
    return __atomic_load_n(&ring.page->data_head, __ATOMIC_ACQUIRE) > 0;
}

static _Noreturn void remove_probes_after(pid_t parent)
{
    setsid(); /* a signal to tally's process group must not end this process too */
    prctl(PR_SET_NAME, "tally-probe_cleaner");
    for (int fd = 0; fd < 256; fd++)
        close(fd);
    struct pollfd parent_ended = {.fd = proc_pidfd(parent), .events = POLLIN};
    while (getppid() == parent)
        poll(&parent_ended, 1, parent_ended.fd < 0 ? 100 : -1);
    /* The kernel takes a moment to let go of a dead process's events. */
    int tracefs = tracefs_open(NULL);
    for (int tries = 0; tracefs >= 0 && probe_sweep(tracefs) && tries < 100; tries++)
        poll(NULL, 0, 50);
    _exit(0);
}

pid_t spawn_probe_cleaner(void)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0)
        remove_probes_after(parent);
    return pid;
}

void spawn_stop_probe_cleaner(pid_t probe_cleaner)
{
    if (probe_cleaner <= 0)
        return;
    kill(probe_cleaner, SIGKILL);
    reap(probe_cleaner, NULL);
}
