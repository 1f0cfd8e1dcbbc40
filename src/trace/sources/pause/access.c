#include "trace/sources/pause/access.h"

#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "sys/privilege.h"
#include "trace/sources/pause/pause.h"
#include "trace/sources/pause/tracee.h"

static int check_clock(const struct setup *setup, const struct series *series,
                       const struct member *earlier, struct tally_error *err)
{
    if (!series->part || !event_is_clock(series->event))
        return error_set_hint(err, EOPNOTSUPP, "drop -e, or use --sampler perf",
                              "%s cannot be sampled by pausing, which measures only time",
                              series->name);
    if (series->part->attr.f.exclude_user)
        return error_set_hint(err, EOPNOTSUPP, "drop the modifier, or use --sampler perf",
                              "%s cannot be sampled by pausing, which cannot see into the kernel",
                              series->name);
    return earlier ? error_set_hint(err, EOPNOTSUPP, "give one event, or use --sampler perf",
                                    "pausing samples only one clock")
                   : 0;
}

int pause_check_setup(const struct setup *setup, struct member **clock, struct tally_error *err)
{
    const struct plan *plan = &setup->selection.plan;
    if (plan->target.kind == TARGET_CPUS || target_is_every_task(&plan->target))
        return error_set_hint(err, EOPNOTSUPP, "give a command, -p or -t; or use --sampler perf",
                              "pausing cannot sample the whole system, CPUs or cgroups");
    if (hardware_flag(setup))
        return error_set_hint(err, EOPNOTSUPP, "drop it, or use --sampler perf",
                              "pausing cannot serve %s, which needs perf events",
                              hardware_flag(setup));
    if (setup->addresses)
        return error_set_hint(err, EOPNOTSUPP, "drop -d, or use --sampler perf",
                              "pausing cannot tell the addresses of data");
    if (setup->switch_events || setup->thread_counts)
        return error_set_hint(err, EOPNOTSUPP, "drop it, or use --sampler perf",
                              "pausing cannot serve %s, which needs perf events",
                              setup->switch_events ? "--switch-events" : "--stat");
    *clock = NULL;
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            const struct series *series = plan_series_of(plan, member);
            if (series->hidden || member->series == setup->sideband ||
                member->series == setup->switches)
                continue;
            TRY(check_clock(setup, series, *clock, err));
            *clock = member;
        }
    }
    /* An event that this machine lacks has no member. */
    vec_each(series, &plan->series)
        if (!series->hidden && !series->part)
            TRY(check_clock(setup, series, NULL, err));
    return *clock ? 0 : error_set(err, EOPNOTSUPP, "pausing needs a clock to sample");
}

bool pause_can_serve(const struct setup *setup)
{
    struct member *clock;
    return pause_check_setup(setup, &clock, NULL) == 0;
}

bool pause_is_only_way(const struct setup *setup)
{
    if (!setup->perf_is_refused || !pause_can_serve(setup))
        return false;
    int rc = pause_probe(NULL);
    return rc == 0 || error_is_shortage(-rc) || rc == -EAGAIN; /* opening it reports these */
}

/* Yama's levels. */
enum {
    ONLY_DESCENDANTS = 1,
    ONLY_ADMIN = 2,
    NOBODY = 3,
};

static int read_yama(int64_t *level, struct tally_error *err)
{
    *level = 0;
    return error_if_shortage(err, sysctl_read("yama/ptrace_scope", level));
}

static int explain_probe(int code, struct tally_error *err)
{
    int64_t yama;
    TRY(error_if_shortage(err, -code));
    TRY(read_yama(&yama, err));
    if (yama >= ONLY_ADMIN && code == EPERM)
        return error_set_hint(err, code,
                              yama == NOBODY ? "that level lasts until the next boot"
                                             : "run 'sudo sysctl kernel.yama.ptrace_scope=1'",
                              "cannot pause a thread: kernel.yama.ptrace_scope is %d", (int)yama);
    return error_set_hint(err, code,
                          "allow ptrace and process_vm_readv in the sandbox, as with 'docker run "
                          "--cap-add SYS_PTRACE'",
                          "cannot pause a thread: %s", strerror(code));
}

static int try_child(pid_t child)
{
    static const char mark = 1;
    char copy;
    if (ptrace(PTRACE_SEIZE, child, NULL, NULL) < 0 ||
        !process_memory_read(child, (uintptr_t)&mark, &copy, sizeof copy))
        return error_negate(errno);
    return 0;
}

int pause_probe(struct tally_error *err)
{
    struct proc_stat own;
    int rc = proc_thread_stat(getpid(), proc_own_tid(), &own);
    if (rc < 0)
        return error_if_shortage(err, rc)
                   ?: error_set_hint(err, ENOENT, "mount it",
                                     "cannot pause a thread without /proc");
    pid_t parent = getpid();
    /* A debugger of tally must not take this child. */
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    if (child < 0)
        return error_set(err, errno, "cannot start a process: %s", strerror(errno));
    rc = try_child(child);
    kill(child, SIGKILL);
    int status;
    while (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0 && WIFSTOPPED(status))
        continue;
    return rc < 0 ? explain_probe(-rc, err) : 0;
}

int pause_probe_attach(struct tally_error *err)
{
    int64_t yama;
    TRY(read_yama(&yama, err));
    if (yama != ONLY_DESCENDANTS || capabilities_read().effective >> CAP_SYS_PTRACE & 1)
        return 0;
    return error_set_hint(err, EACCES, "sudo sysctl kernel.yama.ptrace_scope=0",
                          "samples a command, but not -p or -t: kernel.yama.ptrace_scope is 1");
}

static int check_task(const char *kind, pid_t tid, struct tally_error *err)
{
    struct task_status status;
    struct proc_task task = {0};
    int rc = task_status_read(tid, &status) ?: proc_task(tid, &task);
    if (rc < 0 || (task.ended && task.threads <= 1))
        return error_if_shortage(err, rc) ?: error_set(err, ESRCH, "there is no %s %d", kind, tid);
    if (status.tracer)
        return error_set_hint(err, EBUSY, "a thread has only one tracer, so detach that one",
                              "cannot pause %s %d: process %d traces it", kind, tid, status.tracer);
    if (status.pid == getpid())
        return error_set(err, EINVAL, "tally cannot pause itself");
    if (tracee_is_allowed(tid))
        return 0;
    if (task.uid != getuid())
        return error_set_hint(err, EACCES, "run tally as that user, or with sudo",
                              "cannot pause %s %d: it belongs to another user", kind, tid);
    int64_t yama;
    TRY(read_yama(&yama, err));
    if (yama == ONLY_DESCENDANTS)
        return error_set_hint(
            err, EACCES, "let tally start it, or run 'sudo sysctl kernel.yama.ptrace_scope=0'",
            "cannot pause %s %d: kernel.yama.ptrace_scope is 1, which allows only "
            "descendants",
            kind, tid);
    return error_set_hint(err, EACCES, "run tally with sudo",
                          "cannot pause %s %d: it has gained privilege, or is not dumpable", kind,
                          tid);
}

int pause_check_target(const struct target *target, struct tally_error *err)
{
    TRY(pause_probe(err));
    size_t named = target->listed ? 0 : target->tree ? target->named_ids : target->id_count;
    for (size_t i = 0; i < named; i++)
        TRY(check_task(target->kind == TARGET_THREADS ? "thread" : "process", target->ids[i], err));
    return 0;
}
