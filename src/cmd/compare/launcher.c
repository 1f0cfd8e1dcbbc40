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

struct reply {
    pid_t pid;
    int failure;
    uint64_t start_ns, floor_bytes;
};

struct errand {
    char *const *argv;
    struct reply reply;
};

__attribute__((no_sanitize_address)) static int become_command(void *context)
{
    struct errand *errand = context;
    execvp(errand->argv[0], errand->argv);
    errand->reply.failure = errno;
    return EXIT_NOT_FOUND;
}

static bool serve_one(int socket, char *stack)
{
    struct errand errand;
    if (TEMP_FAILURE_RETRY(read(socket, &errand.argv, sizeof errand.argv)) != sizeof errand.argv)
        return false;
    errand.reply = (struct reply){.start_ns = clock_now()};
    errand.reply.pid = clone(become_command, stack + STACK_BYTES,
                             CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &errand);
    if (errand.reply.pid < 0)
        errand.reply.failure = errno;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    errand.reply.floor_bytes = (uint64_t)usage.ru_maxrss * 1024;
    /* Without the reply, tally would not know that it has a child to wait for. */
    ssize_t sent;
    while ((sent = write(socket, &errand.reply, sizeof errand.reply)) < 0 &&
           (errno == ENOMEM || errno == ENOBUFS))
        sched_yield();
    return sent > 0;
}

struct segments {
    struct {
        uintptr_t start, end;
    } items[64];
    size_t len;
};

static int list_read_only(struct dl_phdr_info *object, size_t size, void *context)
{
    struct segments *segments = context;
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
 * Unmaps the code that setting up has touched, which is most of our memory, and forgets the peak.
 * Each further function of libc would bring 64 KiB back, so syscall() does all and nothing is
 * closed.
 */
static void shrink(void)
{
    struct segments segments = {.len = 0};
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

/* Ctrl-C is for tally and the command. Unlike a mask, a handler does not outlast the exec. */
static void survive_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    array_each(number, numbers)
        if (signal(*number, do_nothing) == SIG_IGN)
            signal(*number, SIG_IGN);
}

static _Noreturn void serve(const struct signals *signals, int socket, int errors)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(errors < 0 ? STDERR_FILENO : nothing, STDOUT_FILENO) < 0 ||
        (errors >= 0 && dup2(errors, STDERR_FILENO) < 0))
        _exit(EXIT_TALLY_FAILED);
    signals_restore(signals);
    survive_signals();
    for (bool first = true; serve_one(socket, stack); first = false)
        if (first)
            shrink();
    _exit(0);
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
    /* A start that must fail has the dynamic linker do its work before the launcher shrinks. */
    static char *const rehearsal[] = {(char *)"/", NULL};
    launcher_run(launcher, rehearsal, &(struct launch){0}, NULL);
    return 0;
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

int launcher_run(const struct launcher *launcher, char *const *argv, struct launch *launch,
                 struct tally_error *err)
{
    struct reply reply;
    if (send(launcher->socket, &argv, sizeof argv, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(launcher->socket, &reply, sizeof reply, 0)) != sizeof reply)
        return error_set(err, ECHILD, "the process that starts the commands has ended");
    *launch = (struct launch){
        {.argv = argv, .pid = reply.pid, .socket = -1}, reply.start_ns, reply.floor_bytes};
    errno = reply.failure;
    if (reply.pid < 0)
        return spawn_cannot_start(err);
    return reply.failure ? spawn_exec_failure(&launch->child, reply.failure, err) : 0;
}
