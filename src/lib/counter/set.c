/* Opening and closing a counter set. */
#include "lib/counter/set.h"

#include "lib/counter/attach.h"
#include "lib/counter/gauge.h"
#include "lib/counter/open.h"
#include "lib/counter/tracker.h"

struct task_id *counter_set_new_task(struct counter_set *set, pid_t pid, pid_t tid)
{
    struct task_id *id = arena_new(&set->arena, struct task_id, 1);
    if (id)
        *id = (struct task_id){.pid = pid, .tid = tid, .serial = ++set->serials, .leader = id};
    return id;
}

static int open_one_task(struct counter_set *set, pid_t tid, struct tally_error *err)
{
    struct task task = {.id = counter_set_new_task(set, tid, tid)};
    if (!task.id || vec_push(&set->tasks, task) < 0)
        return error_oom(err);
    TRY(open_task(set, vec_last(&set->tasks), err));
    if (set->plan->target.kind != TARGET_COMMAND || !set->plan->target.inherit)
        return 0;
    TRY(open_guards(set, vec_last(&set->tasks), err));
    return tracker_open(set, err);
}

static int open_all(struct counter_set *set, pid_t holder, struct tally_error *err)
{
    const struct target *target = &set->plan->target;
    if (target_is_attached(target))
        TRY(attach_tasks(set, err));
    else if (target->kind != TARGET_CPUS)
        TRY(open_one_task(set, holder, err));
    TRY(open_cpus(set, NULL, err));
    return gauges_open(set, err);
}

/* Reports, intervals and /proc need a few descriptors after the events have taken theirs. */
static bool descriptors_to_spare(void)
{
    int spare[6];
    bool enough = true;
    array_each(fd, spare) {
        *fd = open("/", O_PATH | O_CLOEXEC);
        enough &= *fd >= 0 || errno != EMFILE;
    }
    array_each(fd, spare)
        fd_close(fd);
    return enough;
}

static int explain_descriptors(struct counter_set *set, struct tally_error *err)
{
    size_t tasks = set->tasks.len;
    vec_each(task, &set->tasks)
        open_events_close(&task->events, 0);
    open_events_close(&set->cpu_events, 0);
    int attached =
        target_is_attached(&set->plan->target) ? attach_count_tasks(&set->plan->target) : 0;
    int others = proc_open_files();
    TRY(error_if_shortage(err, attached < 0 ? attached : others));
    size_t events = plan_descriptors(set->plan, max_u64(tasks, (size_t)attached));
    size_t needed = events + (size_t)others + cpuset_count(&set->plan->online) + 16;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    error_write(err, EMFILE,
                "%zu descriptors are needed, %zu of them for events (one for each event on each "
                "thread or CPU), but the limit is %llu",
                needed, events, (unsigned long long)limit.rlim_cur);
    error_hint(err, "raise it with 'ulimit -n %zu'%s, or count fewer events", needed,
               needed > limit.rlim_max ? " as root" : "");
    return -EMFILE;
}

int counter_set_open(struct counter_set *set, struct plan *plan, pid_t holder, struct notes *notes,
                     struct tally_error *err)
{
    *set = (struct counter_set){.plan = plan, .notes = notes, .owner = getpid()};
    set->enabled = arena_new(&set->arena, bool, plan->series.len);
    if (!set->enabled)
        return error_oom(err);
    int rc = open_all(set, holder, err);
    bool many = set->tasks.len > 1 || set->cpu_events.len;
    if (rc == -EMFILE || set->shortage == EMFILE || (rc == 0 && many && !descriptors_to_spare()))
        return explain_descriptors(set, err);
    return rc ? rc : counter_set_check(set, err);
}

void open_events_close(open_event_vec *events, size_t from)
{
    /* Close siblings first: closing a leader would make each of them a group of its own. */
    while (events->len > from)
        fd_close(&events->items[--events->len].fd);
}

void counter_set_close(struct counter_set *set)
{
    tracker_free(set->tracker);
    vec_each(task, &set->tasks) {
        open_events_close(&task->events, 0);
        vec_fini(&task->events);
    }
    open_events_close(&set->cpu_events, 0);
    vec_each(gauge, &set->gauges)
        if (gauge->tree)
            tree_times_fini(gauge->tree);
    vec_each(fd, &set->anchors)
        fd_close(fd);
    vec_each(watch, &set->watches)
        fd_close(&watch->fd);
    vec_each(member, &set->probes)
        probe_remove(set->plan->events->tracefs, (*member)->part->probe, (uintptr_t)*member);
    vec_fini(&set->tasks);
    vec_fini(&set->cpu_events);
    vec_fini(&set->gauges);
    vec_fini(&set->anchors);
    vec_fini(&set->probes);
    vec_fini(&set->watches);
    arena_fini(&set->arena);
    *set = (struct counter_set){0};
}

int counter_set_check(const struct counter_set *set, struct tally_error *err)
{
    TRY(error_if_shortage(err, set->arena.failed ? -ENOMEM : -set->shortage));
    vec_each(gauge, &set->gauges)
        TRY(error_if_shortage(err, -gauge->shortage));
    if (set->plan)
        TRY(plan_check(set->plan, err));
    if (!set->switch_failure)
        return 0;
    return error_set_hint(err, set->switch_failure,
                          "a security module or seccomp filter must allow ioctl() on perf events",
                          "cannot start or stop an event: %s", strerror(set->switch_failure));
}
