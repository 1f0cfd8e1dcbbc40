#include "cmd/serve/profiler.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "sys/clock.h"

static void close_job(struct profile_job *job)
{
    fd_close(&job->socket);
    fd_close(&job->file);
    job->pid = 0;
}

static int start_worker(struct profiler *profiler, struct profile_job *job)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid_t server = getpid();
    *job = (struct profile_job){.socket = ends[0],
                                .file = memfd_create("profile", MFD_CLOEXEC),
                                .cpu_changes = profiler->exporter->cpu_changes};
    job->pid = job->file < 0 ? -1 : fork();
    if (job->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == server)
            profile_worker_run(&profiler->target, profiler->options, ends[1], job->file);
        _exit(0);
    }
    int rc = job->pid < 0 ? error_negate(errno) : 0;
    close(ends[1]);
    if (rc < 0)
        close_job(job);
    return rc;
}

void profiler_kill(struct profile_job *job)
{
    kill(job->pid, SIGKILL);
    job->is_killed = true;
    job->is_busy = false;
}

static bool send_request(struct profile_job *job, uint64_t seconds)
{
    job->is_busy = send(job->socket, &seconds, sizeof seconds, MSG_NOSIGNAL) == sizeof seconds;
    if (!job->is_busy)
        profiler_kill(job);
    return job->is_busy;
}

int profiler_start(struct profiler *profiler, uint64_t seconds, struct profile_job **job,
                   struct tally_error *err)
{
    struct profile_job *unused = NULL;
    array_each(slot, profiler->jobs) {
        *job = slot;
        if (!slot->pid)
            unused = unused ?: slot;
        else if (slot->is_busy || slot->is_killed)
            continue;
        else if (slot->cpu_changes != profiler->exporter->cpu_changes)
            profiler_kill(slot); /* it has no events on a CPU that came online */
        else if (send_request(slot, seconds))
            return 0;
    }
    if (!unused)
        return error_set(err, EBUSY, "tally takes at most %d profiles at a time", LIMIT_PROFILES);
    *job = unused;
    int rc = start_worker(profiler, unused);
    if (rc == 0 && !send_request(unused, seconds))
        rc = -EPIPE;
    return rc < 0 ? error_set(err, -rc, "cannot start a process for a profile: %s", strerror(-rc))
                  : 0;
}

static void count_cpu(struct profiler *profiler, struct profile_job *job, uint64_t total_ns)
{
    profiler->exporter->profiles.cpu_ns += total_ns - min_u64(total_ns, job->cpu_ns);
    job->cpu_ns = total_ns;
}

static int take_answer(struct profiler *profiler, struct profile_job *job, struct buf *out,
                       struct tally_error *err)
{
    struct profile_answer answer;
    if (!job->is_busy || recv(job->socket, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer)
        return 0;
    job->is_busy = false;
    count_cpu(profiler, job, answer.cpu_ns);
    profiler->exporter->profiles.peak_bytes = answer.peak_bytes;
    *err = answer.err;
    TRY(answer.rc);
    int rc = lseek(job->file, 0, SEEK_SET) < 0 ? -errno : file_read_rest(job->file, out);
    if (ftruncate(job->file, 0) < 0 || lseek(job->file, 0, SEEK_SET) < 0)
        profiler_kill(job);
    return rc < 0 ? error_set(err, EIO, "cannot read the profile: %s", file_strerror(rc)) : 1;
}

static int explain_death(int status, struct tally_error *err)
{
    if (WIFSIGNALED(status))
        return error_set(err, EIO, "the process that took the profile was killed by signal %d (%s)",
                         WTERMSIG(status), strsignal(WTERMSIG(status)));
    return error_set(err, EIO, "the process that took the profile exited with status %d",
                     WEXITSTATUS(status));
}

static int collect(struct profiler *profiler, struct profile_job *job, int flags, struct buf *out,
                   struct tally_error *err)
{
    int status;
    struct rusage usage;
    bool has_exited = TEMP_FAILURE_RETRY(wait4(job->pid, &status, flags, &usage)) > 0;
    int rc = take_answer(profiler, job, out, err);
    if (!has_exited)
        return rc;
    count_cpu(profiler, job, timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime));
    close_job(job);
    return job->is_busy ? explain_death(status, err) : rc;
}

int profiler_collect(struct profiler *profiler, struct profile_job *job, struct buf *out,
                     struct tally_error *err)
{
    return job->pid ? collect(profiler, job, WNOHANG, out, err) : 0;
}

int profiler_init(struct profiler *profiler, struct prometheus_exporter *exporter,
                  const struct profile_options *options, struct tally_error *err)
{
    *profiler = (struct profiler){.options = options, .exporter = exporter};
    exporter->profiles.enabled = true;
    TRY(profile_target_init(&profiler->target, exporter->context.selection, &exporter->finder,
                            err));
    struct profile_job *trial;
    TRY(profiler_start(profiler, 0, &trial, err));
    struct tally_error cause;
    GUARD(buf_fini) struct buf nothing = {0};
    int rc = collect(profiler, trial, 0, &nothing, &cause);
    /* -EAGAIN means a signal, which the server has too. */
    return rc >= 0 || rc == -EAGAIN
               ? 0
               : error_set_hint(err, -rc, cause.hint, "--profile: %s", cause.message);
}

void profiler_fini(struct profiler *profiler)
{
    array_each(job, profiler->jobs) {
        if (job->pid) {
            profiler_kill(job);
            close_job(job);
        }
    }
    profile_target_fini(&profiler->target);
}
