#include "cmd/top/sampler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/bounds.h"
#include "cmd/record/session.h"
#include "io/shortage.h"
#include "io/sink.h"
#include "target/launch/spawn.h"

enum {
    PIPE_BYTES = 1 << 20, /* so that the recorder need not wait while a screen is drawn */
    HELD_BYTES = 1 << 20,
    READ_BYTES = 1 << 16,
};

/* In memory that both processes share. */
struct outcome {
    bool known;
    int rc, status;
    struct tally_error err;
    char failed_text[LIMIT_EVENT_TEXT + 1];
};

/* The recorder's ends of the pipes. */
struct ends {
    int samples, output, lifeline;
};

static void ends_close(struct ends *ends)
{
    fd_close(&ends->samples);
    fd_close(&ends->output);
    fd_close(&ends->lifeline);
}

/* Neither end is a standard descriptor, even if one of those is closed. */
static bool open_pipe(int *reader, int *writer)
{
    int fds[2];
    if (pipe(fds) < 0)
        return false;
    *reader = fcntl(fds[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *writer = fcntl(fds[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    fd_close(&fds[0]);
    fd_close(&fds[1]);
    return *reader >= 0 && *writer >= 0 && fcntl(*reader, F_SETFL, O_NONBLOCK) == 0;
}

/* The recorder sends the command's stdout to stderr. The keys are for the browser alone. */
static int redirect(const struct ends *ends, struct tally_error *err)
{
    bool ok = dup2(ends->samples, STDOUT_FILENO) >= 0;
    if (ok && ends->output >= 0) {
        GUARD(fd_close) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        ok = nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
             (!isatty(STDERR_FILENO) || dup2(ends->output, STDERR_FILENO) >= 0);
    }
    return ok ? 0 : error_set(err, errno, "cannot redirect the command: %s", strerror(errno));
}

static _Noreturn void record(struct sampler *sampler, struct setup *setup, const struct ends *ends)
{
    struct outcome *outcome = sampler->outcome;
    fd_close(&sampler->samples);
    fd_close(&sampler->output);
    fd_close(&sampler->lifeline);
    setup->lifeline = ends->lifeline;
    setup->output = "-";
    setup->quiet = true;
    outcome->status = EXIT_TALLY_FAILED;
    outcome->rc = redirect(ends, &outcome->err);
    if (outcome->rc == 0)
        outcome->rc = record_run(setup, &outcome->status, &outcome->err);
    if (outcome->rc == 0 && (outcome->rc = shortage_check(&outcome->err)) < 0)
        outcome->status = EXIT_TALLY_FAILED;
    if (outcome->rc < 0 && setup->selection.failed_text)
        strncpy(outcome->failed_text, setup->selection.failed_text, LIMIT_EVENT_TEXT);
    /* Only our exit closes the pipe's last copy, so its end comes after this. */
    outcome->known = true;
    _exit(0);
}

static int cannot_start(struct tally_error *err)
{
    return error_set(err, errno, "cannot start the sampler: %s", strerror(errno));
}

int sampler_start(struct sampler *sampler, struct setup *setup, struct signals *signals,
                  bool hold_output, struct tally_error *err)
{
    *sampler = (struct sampler){.samples = -1, .output = -1, .lifeline = -1};
    GUARD(ends_close) struct ends ends = {-1, -1, -1};
    void *shared = mmap(NULL, sizeof *sampler->outcome, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return cannot_start(err);
    sampler->outcome = shared;
    if (!open_pipe(&sampler->samples, &ends.samples) ||
        !open_pipe(&ends.lifeline, &sampler->lifeline) ||
        (hold_output && !open_pipe(&sampler->output, &ends.output)))
        return cannot_start(err);
    fcntl(sampler->samples, F_SETPIPE_SZ, PIPE_BYTES);
    sampler->pid = fork();
    if (sampler->pid < 0)
        return cannot_start(err);
    if (sampler->pid == 0) {
        signals_fini(signals);
        signals_restore(signals);
        record(sampler, setup, &ends);
    }
    ends_close(&ends);
    sampler_wait(sampler);
    return 0;
}

void sampler_take_output(struct sampler *sampler)
{
    struct buf *held = &sampler->held;
    char bytes[READ_BYTES];
    ssize_t len = sampler->output < 0 ? -1 : read(sampler->output, bytes, sizeof bytes);
    if (len == 0)
        fd_close(&sampler->output);
    if (len <= 0)
        return;
    if (held->len >= 2 * (size_t)HELD_BYTES) {
        size_t cut = held->len - HELD_BYTES;
        memmove(held->data, held->data + cut, HELD_BYTES + 1);
        held->len = HELD_BYTES;
        sampler->dropped += cut;
    }
    buf_add(held, bytes, (size_t)len);
}

void sampler_stop(struct sampler *sampler)
{
    fd_close(&sampler->lifeline);
}

void sampler_wait(struct sampler *sampler)
{
    struct pollfd fds[] = {{sampler->samples, POLLIN}, {sampler->output, POLLIN}};
    TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1));
    sampler_take_output(sampler);
}

bool sampler_has_failed(const struct sampler *sampler)
{
    return !sampler->outcome->known || sampler->outcome->rc < 0;
}

/* Neither the recorder nor its command can end while a pipe of theirs is full. */
static void drain(struct sampler *sampler)
{
    char bytes[READ_BYTES];
    while (read(sampler->samples, bytes, sizeof bytes) != 0)
        sampler_wait(sampler);
    sampler_take_output(sampler);
}

static void release_output(struct sampler *sampler)
{
    if (sampler->dropped)
        say("tally: note: the first %" PRIu64 " bytes of the command's output were dropped; "
            "2>FILE keeps it all",
            sampler->dropped);
    buf_write(&sampler->held, STDERR_FILENO);
    buf_fini(&sampler->held);
}

static int take_outcome(const struct outcome *outcome, int wait_status, struct selection *selection,
                        int *status, struct tally_error *err)
{
    if (!outcome->known)
        return error_set(err, EIO, "the sampler ended early: %s",
                         WIFSIGNALED(wait_status) ? strsignal(WTERMSIG(wait_status))
                                                  : "it gave no reason");
    *status = outcome->status;
    if (outcome->rc < 0) {
        *err = outcome->err;
        selection->failed_text = arena_strdup(&selection->plan.arena, outcome->failed_text);
    }
    return outcome->rc;
}

int sampler_finish(struct sampler *sampler, struct setup *setup, int *status,
                   struct tally_error *err)
{
    int rc = 0;
    sampler_stop(sampler);
    if (sampler->pid > 0) {
        int wait_status = 0;
        drain(sampler);
        TEMP_FAILURE_RETRY(waitpid(sampler->pid, &wait_status, 0));
        release_output(sampler);
        rc = take_outcome(sampler->outcome, wait_status, &setup->selection, status, err);
    }
    fd_close(&sampler->samples);
    fd_close(&sampler->output);
    if (sampler->outcome)
        munmap(sampler->outcome, sizeof *sampler->outcome);
    return rc;
}
