#include "cmd/serve/profile_worker.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "sys/clock.h"

/* How long a worker waits for the next request. Alloy leaves a second between two. */
#define IDLE_NS (10 * NS_PER_SEC)

struct profile_worker {
    const struct profile_target *target;
    const struct profile_options *options;
    struct profile_taker *taker;
    int file;
};

static int take(struct profile_worker *worker, uint64_t seconds, struct tally_error *err)
{
    if (worker->taker && profile_taker_was_signalled(worker->taker))
        return error_set(err, EAGAIN, "tally was told to end");
    if (!worker->taker || !profile_taker_can_go_on(worker->taker)) {
        profile_taker_free(worker->taker);
        TRY(profile_taker_open(&worker->taker, worker->target, worker->options, !seconds, err));
    }
    GUARD(buf_fini) struct buf body = {0};
    TRY(seconds ? profile_taker_take(worker->taker, seconds, &body, err) : 0);
    int rc = buf_write(&body, worker->file);
    return rc < 0 ? error_set(err, EIO, "cannot store the profile: %s", strerror(-rc)) : 0;
}

static void send_answer(int socket, struct profile_answer *answer)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    answer->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    answer->peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    send(socket, answer, sizeof *answer, MSG_NOSIGNAL);
    kill(getppid(), SIGCHLD);
}

void profile_worker_run(const struct profile_target *target, const struct profile_options *options,
                        int socket, int file)
{
    /* The server's connections and events must close when the server closes them. */
    int last = (int)max_u64((uint64_t)socket, (uint64_t)file);
    for (int fd = STDERR_FILENO + 1; fd < last; fd++)
        if (fd != socket && fd != file)
            close(fd);
    closefrom(last + 1);
    struct profile_worker worker = {target, options, .file = file};
    for (uint64_t seconds; recv(socket, &seconds, sizeof seconds, 0) == sizeof seconds;) {
        struct profile_answer answer = {0};
        answer.rc = take(&worker, seconds, &answer.err);
        bool goes_on = seconds && answer.rc == 0 && profile_taker_can_go_on(worker.taker);
        if (!goes_on)
            shutdown(socket, SHUT_RD);
        send_answer(socket, &answer);
        if (!goes_on)
            break;
        profile_taker_idle(worker.taker, socket, clock_now() + IDLE_NS);
        if (!profile_taker_can_go_on(worker.taker) ||
            recv(socket, &seconds, sizeof seconds, MSG_PEEK | MSG_DONTWAIT) <= 0)
            shutdown(socket, SHUT_RD);
    }
    profile_taker_free(worker.taker);
}
