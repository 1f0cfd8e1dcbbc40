#include "lib/counter/attach.h"

#include "lib/counter/attach_rounds.h"

static int check_exists(const struct target *target, pid_t id, struct tally_error *err)
{
    const char *kind = target->kind == TARGET_THREADS ? "thread" : "process";
    struct proc_task task;
    int rc = proc_task(id, &task);
    if (rc == -ESRCH && !file_exists("/proc/self") && !error_is_shortage(errno))
        return error_set_hint(err, ENOENT, "mount -t proc proc /proc", "attaching needs /proc");
    if (rc == -ESRCH)
        return error_set(err, ESRCH, "there is no %s %d", kind, id);
    if (rc < 0)
        return error_set(err, -rc, "cannot read /proc/%d: %s", id, strerror(-rc));
    if (task.ended && (target->kind == TARGET_THREADS || task.threads <= 1))
        return error_set(err, ESRCH, "%s %d has already ended", kind, id);
    if (target->kind == TARGET_PROCESSES && task.pid != id) {
        error_write(err, EINVAL, "%d is a thread of process %d", id, task.pid);
        error_hint(err, "use -t %d for the thread, or -p %d for the process", id, task.pid);
        return -EINVAL;
    }
    return 0;
}

int attach_check(const struct target *target, struct tally_error *err)
{
    for (size_t i = 0; i < attach_named_ids(target) && !target->listed; i++)
        TRY(check_exists(target, target->ids[i], err));
    return 0;
}

static int update_ids(struct plan *plan, const pid_vec *ids, struct tally_error *err)
{
    struct target *target = &plan->target;
    size_t bytes = ids->len * sizeof *ids->items;
    if (!ids->len || (ids->len == target->id_count && memcmp(ids->items, target->ids, bytes) == 0))
        return 0;
    pid_t *copy = arena_new(&plan->arena, pid_t, ids->len);
    if (!copy)
        return error_oom(err);
    target->ids = memcpy(copy, ids->items, bytes);
    target->id_count = ids->len;
    return 0;
}

int attach_tasks(struct counter_set *set, struct tally_error *err)
{
    struct plan *plan = set->plan;
    TRY(attach_check(&plan->target, err));
    GUARD(pid_vec_fini) pid_vec ids = {0};
    int exact = attach_in_rounds(set, &ids, err);
    TRY(exact);
    bool missed = false;
    vec_each(series, &plan->series) {
        series->misses_tasks = !exact && series_follows_tasks(series);
        missed |= series->misses_tasks;
    }
    if (missed)
        notes_add(set->notes,
                  "threads started faster than they could be attached to: some of them, and those "
                  "that they start, may be missed; none is counted twice; attach again, or let "
                  "tally start the program");
    return plan->target.tree ? update_ids(plan, &ids, err) : 0;
}

void attach_refresh_names(struct counter_set *set)
{
    vec_each(task, &set->tasks) {
        char comm[COMM_SIZE];
        error_keep_shortage(&set->shortage, proc_comm(task->id->tid, comm));
        if (!streq(comm, "?"))
            memcpy(task->id->comm, comm, sizeof comm);
    }
}

int attach_count_tasks(const struct target *target)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    GUARD(pid_vec_fini) pid_vec tids = {0};
    if (target->kind == TARGET_THREADS)
        return (int)target->id_count;
    if (!target->id_count)
        TRY(error_if_shortage(NULL, proc_processes(&pids)));
    vec_each(pid, &pids)
        TRY(error_if_shortage(NULL, proc_threads(*pid, &tids)));
    for (size_t i = 0; i < target->id_count; i++)
        TRY(error_if_shortage(NULL, proc_threads(target->ids[i], &tids)));
    return (int)tids.len;
}
