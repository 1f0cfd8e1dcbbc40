#include "cmd/serve/profile_target.h"

#include "base/map.h"

/* The clock takes no counter from the counted events or from a VM, and it measures time. */
#define TASK_EVENT "cpu-clock"
#define CPU_EVENT "cpu-clock:I"

static int add_task(struct profile_target *target, pid_t id)
{
    struct proc_stat stat;
    int rc = proc_thread_stat(id, id, &stat);
    return rc == 0 ? vec_push(&target->tasks, (struct named_task){id, stat.start_ticks})
                   : error_if_shortage(NULL, rc);
}

static int add_stem(struct profile_target *target, const char *glob)
{
    size_t len = strcspn(glob, "*?[");
    if (glob[len]) {
        const char *slash = memrchr(glob, '/', len);
        len = slash ? (size_t)(slash - glob) : 0;
    }
    const char *stem = arena_strndup(&target->arena, glob, len);
    if (target->arena.failed)
        return -ENOMEM;
    size_t kept = 0;
    vec_each(other, &target->stems)
        if (cgroup_is_within(stem, *other))
            return 0;
    vec_each(other, &target->stems)
        if (!cgroup_is_within(*other, stem))
            target->stems.items[kept++] = *other;
    target->stems.len = kept;
    return vec_push(&target->stems, stem);
}

int profile_target_init(struct profile_target *target, const struct selection *selection,
                        const struct cgroup_finder *finder, struct tally_error *err)
{
    *target = (struct profile_target){selection, finder};
    int rc = 0;
    vec_each(id, selection->pids.len ? &selection->pids : &selection->tids)
        rc = rc ?: add_task(target, *id);
    vec_each(glob, &finder->globs)
        rc = rc ?: add_stem(target, *glob);
    return error_if_shortage(err, rc);
}

void profile_target_fini(struct profile_target *target)
{
    vec_fini(&target->tasks);
    vec_fini(&target->stems);
    arena_fini(&target->arena);
}

uint64_t profile_target_hash_stems(const struct profile_target *target)
{
    uint64_t hash = 0;
    vec_each(stem, &target->stems) {
        struct path path;
        struct stat info;
        path_printf(&path, "%s/%s", target->finder->root.text, *stem);
        hash = hash_word(hash + (stat(path.text, &info) == 0 ? info.st_ino : 0) + 1);
    }
    return hash;
}

static int add_option(struct selection *selection, struct event_option option,
                      struct tally_error *err)
{
    return vec_push(&selection->event_options, option) < 0 ? error_oom(err) : 0;
}

static int select_tasks(const struct profile_target *target, struct selection *selection,
                        struct tally_error *err)
{
    const struct selection *counted = target->selection;
    pid_vec *ids = counted->pids.len ? &selection->pids : &selection->tids;
    vec_each(task, &target->tasks) {
        struct proc_stat stat;
        int rc = proc_thread_stat(task->id, task->id, &stat);
        TRY(error_if_shortage(err, rc));
        /* A process may go on after its first thread has exited. */
        if (rc < 0 || stat.start_ticks != task->start_ticks ||
            (stat.state == 'Z' && (counted->tids.len || stat.threads <= 1)))
            continue;
        if (vec_push(ids, task->id) < 0)
            return error_oom(err);
    }
    if (!ids->len)
        return error_set(err, ESRCH, "the target has exited");
    /* If the processes had no descendants at the start, all that they have now are counted. */
    bool all_are_new = counted->pids.len && counted->family.len == counted->pids.len;
    selection->tree = counted->tree || (all_are_new && !counted->no_inherit);
    selection->no_inherit = counted->no_inherit;
    return add_option(selection, (struct event_option){EVENT_LIST, TASK_EVENT}, err);
}

int profile_target_select(const struct profile_target *target, struct selection *selection,
                          string_vec *stems, struct tally_error *err)
{
    const struct selection *counted = target->selection;
    selection->levels = counted->levels;
    if (counted->pids.len || counted->tids.len)
        return select_tasks(target, selection, err);
    selection->all_cpus = true;
    selection->cpu_list = counted->cpu_list;
    struct event_option clock = {EVENT_LIST, CPU_EVENT};
    if (!target->stems.len || !**target->stems.items)
        return add_option(selection, clock, err);
    selection->has_cgroups = true;
    vec_each(stem, &target->stems) {
        struct path path;
        if (!file_exists(path_printf(&path, "%s/%s", target->finder->root.text, *stem))) {
            TRY(error_if_shortage(err, -errno));
            continue;
        }
        TRY(add_option(selection, clock, err));
        TRY(add_option(selection, (struct event_option){EVENT_CGROUPS, *stem}, err));
        if (vec_push(stems, *stem) < 0)
            return error_oom(err);
    }
    return stems->len
               ? 0
               : error_set(err, EAGAIN, "no cgroup in %.200s matches", target->finder->root.text);
}
