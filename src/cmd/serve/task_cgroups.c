#include "cmd/serve/task_cgroups.h"

#include "base/text.h"
#include "cmd/serve/cgroup_finder.h"

enum {
    MOST_ANCESTORS = 64 /* ids are reused, so a chain of parents may be a loop */
};

struct cgroup_member {
    pid_t tid, parent; /* the parent is 0 if the fork was not seen */
    bool was_read;
    const char *cgroup;
};

void task_cgroups_fini(struct task_cgroups *cgroups)
{
    vec_fini(&cgroups->tasks);
    arena_fini(&cgroups->arena);
    buf_fini(&cgroups->file);
}

void task_cgroups_expire(struct task_cgroups *cgroups)
{
    vec_each(task, &cgroups->tasks)
        task->was_read = false;
}

static struct cgroup_member *get_task(struct task_cgroups *cgroups, const struct thread *thread)
{
    struct cgroup_member *task = vec_reach(&cgroups->tasks, thread->index);
    if (task && task->tid != thread->tid)
        *task = (struct cgroup_member){thread->tid};
    return task;
}

int task_cgroups_see(struct task_cgroups *cgroups, const struct replayed_record *record)
{
    struct cgroup_member *task = get_task(cgroups, record->at.thread);
    if (!task)
        return -ENOMEM;
    if (record->sideband.type == PERF_RECORD_FORK)
        *task = (struct cgroup_member){task->tid, record->sideband.parent_tid};
    else if (record->sideband.is_exec) /* a launcher moves its child just before */
        task->was_read = false;
    return 0;
}

/* Each line is "ID:CONTROLLERS:/PATH". A v1 hierarchy takes perf_event away from v2, number 0. */
static char *find_path(char *text)
{
    char *unified = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *id = strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && streq(id, "0"))
            unified = line;
        while (line && controllers)
            if (streq(strsep(&controllers, ","), "perf_event"))
                return line;
    }
    return unified;
}

static int read_cgroup(struct task_cgroups *cgroups, struct cgroup_member *task)
{
    struct path path;
    task->was_read = true;
    buf_clear(&cgroups->file);
    int rc =
        file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/cgroup", task->tid), &cgroups->file);
    char *name = rc == 0 && cgroups->file.len ? find_path(cgroups->file.data) : NULL;
    /* The second is outside tally's cgroup namespace. */
    if (!name || *name != '/' || cgroup_is_within(name + 1, ".."))
        return error_if_shortage(NULL, rc);
    size_t len = strlen(name) - (text_glob("* (deleted)", name) ? strlen(" (deleted)") : 0);
    name[len] = '\0';
    if (!task->cgroup || !streq(task->cgroup, name + 1))
        task->cgroup = arena_strdup(&cgroups->arena, name + 1);
    return cgroups->arena.failed ? -ENOMEM : 0;
}

int task_cgroups_find(struct task_cgroups *cgroups, const struct process_table *processes,
                      const struct thread *thread, const char *stem, struct task_cgroup *found)
{
    *found = (struct task_cgroup){0};
    for (int depth = 0; thread && depth < MOST_ANCESTORS; depth++) {
        struct cgroup_member *task = get_task(cgroups, thread);
        if (!task)
            return -ENOMEM;
        TRY(task->was_read ? 0 : read_cgroup(cgroups, task));
        if (task->cgroup) {
            if (cgroup_is_within(task->cgroup, stem))
                *found = (struct task_cgroup){task->cgroup, depth > 0};
            return 0;
        }
        thread = task->parent ? thread_by_tid(processes, task->parent) : NULL;
    }
    return 0;
}
