#include "compare/launcher.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "sys/clock.h"

enum {
    STACK_BYTES = 1 << 20 /* execvp() copies the pointers to a script's words there */
};

struct order {
    const struct signals *signals;
    char *const *argv;
};

struct reply {
    pid_t pid;
    int failure;
    uint64_t start_ns, floor_bytes;
};

struct errand {
    struct order order;
    struct reply reply;
};

__attribute__((no_sanitize_address)) static int become_command(void *context)
{
    struct errand *errand = context;
    signals_restore(errand->order.signals);
    execvp(errand->order.argv[0], errand->order.argv);
    errand->reply.failure = errno;
    return EXIT_NOT_FOUND;
}

static _Noreturn void serve(int socket, int errors)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || dup2(nothing, STDIN_FILENO) < 0 ||
        dup2(errors < 0 ? STDERR_FILENO : nothing, STDOUT_FILENO) < 0 ||
        (errors >= 0 && dup2(errors, STDERR_FILENO) < 0))
        _exit(EXIT_TALLY_FAILED);
    struct errand errand;
    while (TEMP_FAILURE_RETRY(read(socket, &errand.order, sizeof errand.order)) ==
           sizeof errand.order) {
        errand.reply = (struct reply){.start_ns = clock_now()};
        errand.reply.pid = clone(become_command, stack + STACK_BYTES,
                                 CLONE_VM | CLONE_VFORK | CLONE_PARENT | SIGCHLD, &errand);
        if (errand.reply.pid < 0)
            errand.reply.failure = errno;
        struct rusage usage = {0};
        getrusage(RUSAGE_SELF, &usage);
        errand.reply.floor_bytes = (uint64_t)usage.ru_maxrss * 1024;
        if (write(socket, &errand.reply, sizeof errand.reply) < 0)
            break;
    }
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
        serve(pair[1], errors[1]);
    }
    fd_close(&pair[1]);
    fd_close(&errors[1]);
    return launcher->pid < 0 ? spawn_cannot_start(err) : 0;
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
    struct order order = {launcher->signals, argv};
    struct reply reply;
    if (send(launcher->socket, &order, sizeof order, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(recv(launcher->socket, &reply, sizeof reply, 0)) != sizeof reply)
        return error_set(err, ECHILD, "the process that starts the commands has ended");
    *launch = (struct launch){
        {.argv = argv, .pid = reply.pid, .socket = -1}, reply.start_ns, reply.floor_bytes};
    errno = reply.failure;
    if (reply.pid < 0)
        return spawn_cannot_start(err);
    return reply.failure ? spawn_exec_failure(&launch->child, reply.failure, err) : 0;
}
