/*
 * A thread that starts while we attach has inherited all, some or none of its creator's events,
 * and nothing tells which: opening on it may count it twice, and not opening may miss it. So we
 * list the threads again, and if there are new ones, reopen the events of each thread that has run
 * since they were opened. That destroys every inherited copy, and the new threads get their own.
 * A round that finds no new thread leaves each one counted exactly once.
 *
 * The events are opened enabled, and the start is a first reading. A thread's time then shows
 * whether it has run, and no fork can race with the call that enables them.
 */
#include "lib/counter/attach.h"

#include "base/map.h"
#include "lib/counter/open.h"
#include "sys/clock.h"

/* Attaching gives up only after both this time and this many rounds. */
#define ATTACH_TIMEOUT_NS (250 * NS_PER_MS)
enum {
    FEWEST_ROUNDS = 4
};

struct attach_state {
    struct counter_set *set;
    struct map known;   /* tid to index in set->tasks */
    struct map leaders; /* pid to index in `ids` */
    VEC(struct task_id *) ids;
    VEC(struct task_id) unseen; /* in the latest listing and not known */
    struct tally_error *err;
};

static int add_unseen(struct attach_state *a, pid_t pid, pid_t tid)
{
    if (map_get(&a->known, (uint64_t)tid) != MAP_NONE)
        return 0;
    return vec_push(&a->unseen, (struct task_id){.pid = pid, .tid = tid});
}

static int list_process(struct attach_state *a, pid_t pid)
{
    GUARD(pid_vec_fini) pid_vec tids = {0};
    int rc = proc_threads(pid, &tids);
    if (rc < 0 && rc != -ESRCH)
        return error_set(a->err, -rc, "cannot list the threads of process %d: %s", pid,
                         strerror(-rc));
    vec_each(tid, &tids)
        if (add_unseen(a, pid, *tid) < 0)
            return error_oom(a->err);
    return 0;
}

static int list_unseen(struct attach_state *a)
{
    const struct target *target = &a->set->plan->target;
    a->unseen.len = 0;
    if (!target->id_count) {
        GUARD(pid_vec_fini) pid_vec pids = {0};
        int rc = proc_processes(&pids);
        if (rc < 0)
            return error_set(a->err, -rc, "cannot list /proc: %s", strerror(-rc));
        vec_each(pid, &pids)
            TRY(list_process(a, *pid));
    }
    for (size_t i = 0; i < target->id_count; i++) {
        struct proc_task task = {.pid = target->ids[i]};
        if (target->kind == TARGET_PROCESSES) {
            TRY(list_process(a, target->ids[i]));
            continue;
        }
        TRY(error_if_shortage(a->err, proc_task(target->ids[i], &task)));
        if (add_unseen(a, task.pid, target->ids[i]) < 0)
            return error_oom(a->err);
    }
    return 0;
}

static struct task_id *new_id(struct attach_state *a, pid_t pid, pid_t tid)
{
    struct task_id *id = counter_set_new_task(a->set, pid, tid);
    if (id && a->set->plan->target.by_task)
        error_keep_shortage(&a->set->shortage, proc_comm(tid, id->comm));
    return id;
}

static struct task_id *leader_of(struct attach_state *a, pid_t pid)
{
    uint32_t index = map_get(&a->leaders, (uint64_t)pid);
    if (index != MAP_NONE)
        return a->ids.items[index];
    struct task_id *id = new_id(a, pid, pid);
    if (!id || map_put(&a->leaders, (uint64_t)pid, (uint32_t)a->ids.len) < 0 ||
        vec_push(&a->ids, id) < 0)
        return NULL;
    return id;
}

static int add_tasks(struct attach_state *a)
{
    vec_each(unseen, &a->unseen) {
        struct task_id *leader = leader_of(a, unseen->pid);
        struct task task = {.id = unseen->tid == unseen->pid ? leader
                                                             : new_id(a, unseen->pid, unseen->tid)};
        if (!leader || !task.id ||
            map_put(&a->known, (uint64_t)unseen->tid, (uint32_t)a->set->tasks.len) < 0 ||
            vec_push(&a->set->tasks, task) < 0)
            return error_oom(a->err);
        task.id->leader = leader;
    }
    return 0;
}

/* A thread that has vanished is normal: it keeps an entry with no events. */
static int open_on(struct attach_state *a, struct task *task)
{
    int rc = open_task(a->set, task, a->err);
    return rc == -ESRCH ? 0 : rc;
}

static bool has_run(const struct task *task)
{
    struct reading readings[LIMIT_GROUP_EVENTS + 1];
    return task->events.len &&
           (!open_group_read(task->events.items, readings) || readings[0].enabled);
}

static int reopen(struct attach_state *a, struct task *task)
{
    /* Open before closing: closing a tracepoint's last event takes tens of milliseconds. */
    struct task old = *task;
    task->events = (open_event_vec){0};
    int rc = open_on(a, task);
    open_events_close(&old.events, 0);
    vec_fini(&old.events);
    return rc;
}

static int attach_round(struct attach_state *a)
{
    size_t old = a->set->tasks.len;
    TRY(add_tasks(a));
    for (size_t i = old; i < a->set->tasks.len; i++)
        TRY(open_on(a, &a->set->tasks.items[i]));
    /* These come last, which leaves the likely creators the least time to start a thread. */
    for (size_t i = old; i-- > 0;)
        if (has_run(&a->set->tasks.items[i]))
            TRY(reopen(a, &a->set->tasks.items[i]));
    return 0;
}

static int attach_all(struct attach_state *a)
{
    const struct target *target = &a->set->plan->target;
    uint64_t start = clock_now();
    TRY(list_unseen(a));
    for (int round = 1; a->unseen.len; round++) {
        TRY(attach_round(a));
        if (!target->inherit || target->kind == TARGET_THREADS)
            return 0;
        TRY(list_unseen(a));
        if (a->unseen.len && round >= FEWEST_ROUNDS && clock_now() - start > ATTACH_TIMEOUT_NS) {
            notes_add(a->set->notes,
                      "threads started faster than they could be attached to: up to %zu of them, "
                      "and those that they start, may be missed; none is counted twice",
                      a->unseen.len);
            break;
        }
    }
    return 0;
}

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
    for (size_t i = 0; i < target->id_count; i++)
        TRY(check_exists(target, target->ids[i], err));
    return 0;
}

int attach_tasks(struct counter_set *set, struct tally_error *err)
{
    TRY(attach_check(&set->plan->target, err));
    struct attach_state a = {.set = set, .err = err};
    int rc = attach_all(&a);
    map_fini(&a.known);
    map_fini(&a.leaders);
    vec_fini(&a.ids);
    vec_fini(&a.unseen);
    return rc;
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
