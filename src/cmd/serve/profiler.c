#include "cmd/serve/profiler.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "sys/clock.h"

enum {
    CHILD_OUTPUT = 3
};

static enum profile_status run_child(const struct profiler *profiler, uint64_t seconds, int output)
{
    /* The server's connections and events must close when the server closes them. */
    if (dup2(output, CHILD_OUTPUT) < 0)
        return PROFILE_NOT_TAKEN;
    closefrom(CHILD_OUTPUT + 1);
    struct tally_error err;
    GUARD(buf_fini) struct buf body = {0};
    int rc = profile_take(&profiler->target, profiler->options, seconds, &body, &err);
    if (rc == 0)
        return buf_write(&body, CHILD_OUTPUT) < 0 ? PROFILE_NOT_TAKEN : PROFILE_TAKEN;
    if (write(CHILD_OUTPUT, &err, sizeof err) < 0)
        return PROFILE_NOT_TAKEN;
    return rc == -ESRCH ? PROFILE_TARGET_GONE : rc == -EAGAIN ? PROFILE_NOT_NOW : PROFILE_NOT_TAKEN;
}

int profiler_start(struct profiler *profiler, uint64_t seconds, struct profile_job **job,
                   struct tally_error *err)
{
    *job = NULL;
    array_each(slot, profiler->jobs)
        *job = slot->pid ? *job : slot;
    if (!*job)
        return error_set(err, EBUSY, "tally takes at most %d profiles at a time", LIMIT_PROFILES);
    pid_t server = getpid();
    int output = memfd_create("profile", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(getppid() == server ? (int)run_child(profiler, seconds, output) : PROFILE_NOT_TAKEN);
    }
    if (pid < 0) {
        fd_close(&output);
        return error_set(err, errno, "cannot start a process for a profile: %s", strerror(errno));
    }
    **job = (struct profile_job){pid, output};
    return 0;
}

static void read_result(int output, int status, struct profile_result *result)
{
    *result = (struct profile_result){PROFILE_NOT_TAKEN};
    struct tally_error *err = &result->err;
    struct stat info;
    if (WIFSIGNALED(status)) {
        error_write(err, EINTR, "the process that took the profile was killed by signal %d (%s)",
                    WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) == PROFILE_TAKEN) {
        int rc = lseek(output, 0, SEEK_SET) < 0 ? -errno : file_read_rest(output, &result->body);
        if (rc == 0)
            result->status = PROFILE_TAKEN;
        else
            error_write(err, -rc, "cannot read the profile: %s", file_strerror(rc));
    } else if (WEXITSTATUS(status) <= PROFILE_NOT_NOW && fstat(output, &info) == 0 &&
               info.st_size == sizeof *err && pread(output, err, sizeof *err, 0) == sizeof *err) {
        result->status = WEXITSTATUS(status);
    } else {
        error_write(err, EIO, "the process that took the profile exited with status %d",
                    WEXITSTATUS(status));
    }
}

static bool collect(struct profiler *profiler, struct profile_job *job, int flags,
                    struct profile_result *result)
{
    int status;
    struct rusage usage;
    if (!job->pid || TEMP_FAILURE_RETRY(wait4(job->pid, &status, flags, &usage)) <= 0)
        return false;
    struct profile_counts *counts = profiler->counts;
    counts->cpu_ns += timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    counts->peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    read_result(job->output, status, result);
    fd_close(&job->output);
    job->pid = 0;
    return true;
}

bool profiler_collect(struct profiler *profiler, struct profile_job *job,
                      struct profile_result *result)
{
    return collect(profiler, job, WNOHANG, result);
}

int profiler_init(struct profiler *profiler, struct prometheus_exporter *exporter,
                  const struct profile_options *options, struct tally_error *err)
{
    *profiler = (struct profiler){.options = options, .counts = &exporter->profiles};
    exporter->profiles.enabled = true;
    TRY(profile_target_init(&profiler->target, exporter->context.selection, &exporter->finder,
                            err));
    struct profile_job *trial;
    struct profile_result result;
    TRY(profiler_start(profiler, 0, &trial, err));
    if (!collect(profiler, trial, 0, &result))
        return error_set(err, errno, "cannot wait: %s", strerror(errno));
    buf_fini(&result.body);
    /* The last means a signal, which the server has too. */
    if (result.status == PROFILE_TAKEN || result.status == PROFILE_NOT_NOW)
        return 0;
    return error_set_hint(err, result.err.code, result.err.hint, "--profile: %s",
                          result.err.message);
}

void profiler_fini(struct profiler *profiler)
{
    array_each(job, profiler->jobs) {
        if (job->pid) {
            kill(job->pid, SIGKILL);
            fd_close(&job->output);
        }
    }
    profile_target_fini(&profiler->target);
}
