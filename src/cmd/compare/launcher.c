#include "cmd/compare/launcher.h"

#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/clock.h"

enum {
    STACK_BYTES = 1 << 20 /* execvp() copies the pointers to a script's words there */
};

struct exec_reply {
    pid_t pid;
    int failure;
    uint64_t start_ns, floor_bytes;
};

struct exec_request {
    char *const *argv;
    struct exec_reply reply;
};

__attribute__((no_sanitize_address)) static int exec_command(void *context)
{
    struct exec_request *request = context;
    execvp(request->argv[0], request->argv);
    request->reply.failure = errno;
    return EXIT_NOT_FOUND;
}

/* After false, errno is the cause, or 0 if tally has closed the socket. */
static bool serve_one(int socket, char *stack)
{
    struct exec_request request;
    errno = 0;
    if (TEMP_FAILURE_RETRY(read(socket, &request.argv, sizeof request.argv)) != sizeof request.argv)
        return false;
    request.reply = (struct exec_reply){.start_ns = clock_now()};
    request.reply.pid = clone(exec_command, stack + STACK_BYTES,
                              CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &request);
    if (request.reply.pid < 0)
        request.reply.failure = errno;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    request.reply.floor_bytes = (uint64_t)usage.ru_maxrss * 1024;
    /* Without the reply, tally would not know that it has a child to wait for. */
    ssize_t sent;
    while ((sent = write(socket, &request.reply, sizeof request.reply)) < 0 &&
           (errno == ENOMEM || errno == ENOBUFS))
        sched_yield();
    return sent > 0;
}

struct readonly_segments {
    struct {
        uintptr_t start, end;
    } items[64];
    size_t len;
};

static int list_read_only(struct dl_phdr_info *object, size_t size, void *context)
{
    struct readonly_segments *segments = context;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < object->dlpi_phnum && segments->len < ARRAY_LEN(segments->items); i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        if (header->p_type != PT_LOAD || header->p_flags & PF_W)
            continue;
        segments->items[segments->len].start = start - start % page;
        segments->items[segments->len++].end = start + header->p_memsz;
    }
    return 0;
}

/*
 * Drops the pages of code that start-up touched, which are most of the launcher's memory, and
 * resets its peak RSS. Each libc function called afterwards would fault 64 KiB back in, so this
 * uses only syscall() and closes nothing.
 */
static void shrink(void)
{
    struct readonly_segments segments = {.len = 0};
    dl_iterate_phdr(list_read_only, &segments);
    long peak = syscall(SYS_openat, AT_FDCWD, "/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    for (size_t i = 0; i < segments.len; i++)
        syscall(SYS_madvise, segments.items[i].start,
                segments.items[i].end - segments.items[i].start, MADV_DONTNEED);
    char forget = '5';
    syscall(SYS_write, peak, &forget, 1);
}

static void do_nothing(int number)
{
}

/*
 * The launcher must survive Ctrl-C. It uses handlers because exec resets them, whereas the command
 * would inherit a mask.
 */
static void survive_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    array_each(number, numbers)
        if (signal(*number, do_nothing) == SIG_IGN)
            signal(*number, SIG_IGN);
}

/* The exit status is the errno of the call that failed, or 0. */
static _Noreturn void serve(const struct signals *signals, int socket, int errors)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (nothing < 0 || stack == MAP_FAILED || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(errors < 0 ? STDERR_FILENO : nothing, STDOUT_FILENO) < 0 ||
        (errors >= 0 && dup2(errors, STDERR_FILENO) < 0))
        _exit(errno);
    survive_signals(); /* first, since one may be pending */
    signals_restore(signals);
    for (bool first = true; serve_one(socket, stack); first = false)
        if (first)
            shrink();
    _exit(errno);
}

int launcher_start(struct launcher *launcher, const struct signals *signals, bool show_output,
                   struct tally_error *err)
{
    *launcher = (struct launcher){.signals = signals, .socket = -1, .errors = -1};
    int pair[2] = {-1, -1};
    int errors[2] = {-1, -1};
    bool ready = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) == 0 &&
                 (show_output ||
                  (pipe2(errors, O_CLOEXEC) == 0 && fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0));
    launcher->socket = pair[0];
    launcher->errors = errors[0];
    launcher->pid = ready ? fork() : -1;
    if (launcher->pid == 0) {
        fd_close(&pair[0]);
        fd_close(&errors[0]);
        serve(signals, pair[1], errors[1]);
    }
    fd_close(&pair[1]);
    fd_close(&errors[1]);
    if (launcher->pid < 0)
        return spawn_cannot_start(err);
    /*
     * One exec that is sure to fail makes the dynamic linker resolve the launcher's symbols before
     * it shrinks.
     */
    static char *const failing_command[] = {(char *)"/", NULL};
    struct launched_command launch = {0};
    struct tally_error failure;
    int rc = launcher_run(launcher, failing_command, &launch, &failure);
    if (rc == 0 || launch.child.exec_failed)
        return 0;
    return error_set(err, -rc, "%s", failure.message);
}

void launcher_stop(struct launcher *launcher)
{
    if (launcher->pid > 0) {
        kill(launcher->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
    }
    fd_close(&launcher->socket);
    fd_close(&launcher->errors);
}

/* `code` is the errno of the send or receive that failed, or 0 at the end of the stream. */
static int report_no_reply(const struct launcher *launcher, int code, struct tally_error *err)
{
    if (code && code != EPIPE && code != ECONNRESET)
        return error_set(err, code, "cannot reach the process that starts the commands: %s",
                         strerror(code));
    siginfo_t end = {0};
    TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)launcher->pid, &end, WEXITED | WNOWAIT));
    if (end.si_code != CLD_EXITED || !end.si_status)
        return error_set(err, ECHILD, "the process that starts the commands has ended");
    return error_set(err, end.si_status, "the process that starts the commands has failed: %s",
                     strerror(end.si_status));
}

int launcher_run(const struct launcher *launcher, char *const *argv,
                 struct launched_command *launch, struct tally_error *err)
{
    struct exec_reply reply;
    if (TEMP_FAILURE_RETRY(send(launcher->socket, &argv, sizeof argv, MSG_NOSIGNAL)) < 0)
        return report_no_reply(launcher, errno, err);
    ssize_t got = TEMP_FAILURE_RETRY(recv(launcher->socket, &reply, sizeof reply, 0));
    if (got != sizeof reply)
        return report_no_reply(launcher, got < 0 ? errno : 0, err);
    *launch = (struct launched_command){
        {.argv = argv, .pid = reply.pid, .socket = -1}, reply.start_ns, reply.floor_bytes};
    errno = reply.failure;
    if (reply.pid < 0)
        return spawn_cannot_start(err);
    return reply.failure ? spawn_exec_failure(&launch->child, reply.failure, err) : 0;
}
