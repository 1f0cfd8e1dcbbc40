#include "target/launch/signals.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_init(struct signals *signals, struct tally_error *err)
{
    *signals = (struct signals){.fd = -1};
    if (getrlimit(RLIMIT_NOFILE, &signals->files) == 0) {
        struct rlimit raised = {signals->files.rlim_max, signals->files.rlim_max};
        signals->raised_files =
            signals->files.rlim_cur < raised.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0;
    }
    /*
     * With SIGCHLD ignored, the kernel would throw the workload's status away. The flag keeps the
     * pause sampler's stops from waking us. This discards a pending SIGCHLD, so it must come first.
     */
    signals->ignored_children = is_ignored(SIGCHLD);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);

    /* A blocked signal is queued even if ignored, as SIGINT is in a script's background job. */
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGCHLD);
    if (!is_ignored(SIGHUP))
        sigaddset(&caught, SIGHUP);
    if (!is_ignored(SIGQUIT))
        sigaddset(&caught, SIGQUIT);
    sigset_t blocked = caught;
    sigaddset(&blocked, SIGPIPE); /* blocked, these two make a write fail with an error instead */
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &signals->mask);
    signals->caught = caught;
    signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd < 0 ? error_set(err, errno, "cannot watch for signals: %s", strerror(errno))
                           : 0;
}

void signals_catch_request(struct signals *signals)
{
    sigaddset(&signals->caught, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals->caught, NULL);
    signalfd(signals->fd, &signals->caught, 0);
}

void signals_fini(struct signals *signals)
{
    fd_close(&signals->fd);
}

void signals_restore(const struct signals *signals)
{
    if (signals->raised_files)
        setrlimit(RLIMIT_NOFILE, &signals->files);
    if (signals->ignored_children)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &signals->mask, NULL);
}

struct caught_signal signals_next(const struct signals *signals)
{
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != sizeof info)
        return (struct caught_signal){0};
    /* When a terminal hangs up, only the session's leader is told. */
    return (struct caught_signal){(int)info.ssi_signo,
                                  info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP};
}

void signals_drain(const struct signals *signals, int *stop)
{
    for (struct caught_signal caught; (caught = signals_next(signals)).number;)
        if (caught.number != SIGCHLD && caught.number != SIGUSR2 && !*stop)
            *stop = caught.number;
}

int exit_status_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
