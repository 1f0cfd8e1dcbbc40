#include "target/launch/watch.h"

#include <sys/wait.h>

#include "sys/clock.h"
#include "sys/wait_info.h"

/* How long a command that was told to end may take, before the results are given without it. */
#define GRACE_NS (5 * NS_PER_SEC)
/*
 * How often /proc is polled for targets without a pidfd: threads, and all tasks before Linux 5.3.
 */
#define TARGET_TICK_NS (10 * NS_PER_MS)

static const char *child_name(const struct watch *watch)
{
    return basename(watch->child->argv[0]);
}

static bool has_ended(const struct target *target, pid_t id)
{
    struct proc_task task;
    int rc = proc_task(id, &task);
    return rc == -ESRCH ||
           (rc == 0 && task.ended && (target->kind == TARGET_THREADS || task.threads <= 1));
}

/* All the targets must end, so it is enough to watch one at a time. */
static void check_targets(struct watch *watch)
{
    const struct target *target = watch->target;
    fd_close(&watch->target_fd);
    while (watch->next_target < target->id_count &&
           has_ended(target, target->ids[watch->next_target]))
        watch->next_target++;
    watch->done |= watch->next_target == target->id_count;
    if (!watch->done && target->kind == TARGET_PROCESSES)
        watch->target_fd = proc_pidfd(target->ids[watch->next_target]);
    watch->poll_due = watch->target_fd < 0 ? clock_now() + TARGET_TICK_NS : NEVER;
}

void watch_begin(struct watch *watch)
{
    watch->target_fd = -1;
    watch->poll_due = watch->grace_due = NEVER;
    sigpending(&watch->early);
    if (!watch->child && watch->target->id_count)
        check_targets(watch);
}

void watch_end(struct watch *watch)
{
    /*
     * If polling failed, the command may still be running. Wait for it, so that it is neither
     * killed nor orphaned.
     */
    while (watch->child && !watch->done) {
        nanosleep(&(struct timespec){0, TARGET_TICK_NS}, NULL);
        watch_serve(watch, (struct pollfd[WATCH_FDS]){{.revents = POLLIN}});
    }
    fd_close(&watch->target_fd);
}

int watch_sleep(struct watch *watch, struct pollfd *fds, size_t count, uint64_t due,
                struct tally_error *err)
{
    fds[0] = (struct pollfd){watch->signals->fd, POLLIN, 0};
    fds[1] = (struct pollfd){watch->target_fd, POLLIN, 0};
    due = min_u64(due, min_u64(watch->poll_due, watch->grace_due));
    uint64_t now = clock_now();
    struct timespec left = ns_timespec(due > now ? due - now : 0);
    if (TEMP_FAILURE_RETRY(ppoll(fds, count, due == NEVER ? NULL : &left, NULL)) < 0)
        return error_set(err, errno, "cannot wait: %s", strerror(errno));
    return 0;
}

static bool child_ignores(const struct watch *watch, int number)
{
    struct proc_task task;
    return proc_task(watch->child->pid, &task) == 0 && (task.ignored_signals >> (number - 1) & 1);
}

/* Ends the wait. If there is a command, sends it the signal, and the wait ends when it exits. */
static void stop(struct watch *watch, int number)
{
    if (!watch->child) {
        watch->done = true;
        return;
    }
    /* A script's background job ignores SIGINT, and the command has inherited that. */
    if (child_ignores(watch, number))
        number = SIGTERM;
    kill(watch->child->pid, number);
    if (watch->grace_due == NEVER)
        watch->grace_due = clock_now() + (child_ignores(watch, number) ? 0 : GRACE_NS);
}

void watch_finish(struct watch *watch)
{
    watch->sent_sigterm = watch->child != NULL;
    stop(watch, SIGTERM);
}

/* wait4() would also report the stops that the pause sampler asks for, so it needs a look first. */
static bool reap_child(struct watch *watch)
{
    pid_t pid = watch->child->pid;
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
           !wait_info_is_stop(&info) && wait4(pid, &watch->wait_status, WNOHANG, &watch->usage) > 0;
}

static void take_signal(struct watch *watch, struct caught_signal caught)
{
    if (caught.number == SIGCHLD) {
        if (watch->child && reap_child(watch))
            watch->child_ended = watch->done = true;
        return;
    }
    if (caught.number == SIGUSR2) {
        watch->requested = true;
        return;
    }
    watch->signal = watch->signal ? watch->signal : caught.number;
    bool early = sigismember(&watch->early, caught.number);
    sigdelset(&watch->early, caught.number);
    /* Ctrl-C has reached a command that was in our process group too, and it may well carry on. */
    if (!caught.from_terminal || early || !watch->child ||
        getpgid(watch->child->pid) != getpgrp()) {
        watch->forwarded = true;
        stop(watch, caught.number);
    }
}

void watch_serve(struct watch *watch, const struct pollfd *fds)
{
    for (struct caught_signal caught;
         fds[0].revents && !watch->done && (caught = signals_next(watch->signals)).number;)
        take_signal(watch, caught);
    if (watch->done)
        return;
    if (fds[1].revents || (watch->poll_due != NEVER && watch->poll_due <= clock_now()))
        check_targets(watch);
    if (watch->grace_due != NEVER && watch->grace_due <= clock_now()) {
        notes_add(watch->notes, "%s (pid %d) did not end when it was told to, and is still running",
                  child_name(watch), watch->child->pid);
        watch->done = true;
    }
}

int watch_status(const struct watch *watch)
{
    int status = watch->wait_status;
    /*
     * A command that tally itself ended has not failed, and scripts written for perf rely on that.
     */
    if (watch->sent_sigterm && !watch->signal &&
        (!watch->child_ended || exit_status_of(status) == 128 + SIGTERM))
        return 0;
    if (!watch->child_ended)
        return watch->signal ? 128 + watch->signal : 0;
    if (WIFSIGNALED(status))
        notes_add(watch->notes, "%s was killed by signal %d (%s)", child_name(watch),
                  WTERMSIG(status), strsignal(WTERMSIG(status)));
    return exit_status_of(status);
}

int watch_shell(struct watch *watch, const char *line, struct tally_error *err)
{
    char *const argv[] = {(char *)"/bin/sh", (char *)"-c", (char *)line, NULL};
    struct child child;
    TRY(spawn_prepare(&child, watch->signals, argv, SPAWN_DIRECT, err));
    TRY(spawn_release(&child, err));
    watch->child = &child;
    watch_begin(watch);
    int rc = 0;
    while (!watch->done && rc == 0) {
        struct pollfd fds[WATCH_FDS];
        rc = watch_sleep(watch, fds, WATCH_FDS, NEVER, err);
        watch_serve(watch, fds);
    }
    watch_end(watch);
    watch->child = NULL;
    return rc;
}
