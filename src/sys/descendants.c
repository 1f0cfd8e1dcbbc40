#include "sys/descendants.h"

#include "base/error.h"
#include "base/map.h"

enum {
    MOST_PASSES = 8
};

struct relative {
    pid_t pid, parent;
    bool ended;
    bool in_tree;
};

struct family {
    VEC(struct relative) processes;
    struct map by_pid;
};

static void family_fini(struct family *family)
{
    vec_fini(&family->processes);
    map_fini(&family->by_pid);
}

static struct relative *find(const struct family *family, pid_t pid)
{
    uint32_t index = map_get(&family->by_pid, (uint64_t)pid);
    return index == MAP_NONE ? NULL : &family->processes.items[index];
}

static int store(struct family *family, struct relative process)
{
    struct relative *known = find(family, process.pid);
    if (known) {
        *known = process;
        return 0;
    }
    TRY(vec_push(&family->processes, process));
    return map_put(&family->by_pid, (uint64_t)process.pid, (uint32_t)family->processes.len - 1);
}

/* A process whose parent has ended gets another, which may be a subreaper in the tree. */
static bool is_current(const struct family *family, const struct relative *process)
{
    if (process->in_tree || process->ended || !process->parent)
        return true;
    const struct relative *parent = find(family, process->parent);
    return parent && !parent->ended;
}

/* Returns 1 if no process ended before it was read: its children could be newer than the list. */
static int read_parents(struct family *family)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    TRY(proc_processes(&pids));
    bool complete = true;
    vec_each(pid, &pids) {
        const struct relative *known = find(family, *pid);
        if (known && is_current(family, known))
            continue;
        struct proc_stat stat = {0};
        int rc = proc_process_stat(*pid, &stat);
        TRY(error_if_shortage(NULL, rc));
        bool ended = rc == -ESRCH || (char_in(stat.state, "ZX") && stat.threads <= 1);
        complete &= !ended;
        TRY(store(family, (struct relative){*pid, stat.parent, ended}));
    }
    return complete;
}

static int add_children(struct family *family, pid_vec *pids)
{
    pid_t caller = getpid();
    for (bool grew = true; grew;) {
        grew = false;
        vec_each(process, &family->processes) {
            const struct relative *parent = find(family, process->parent);
            if (process->in_tree || process->ended || process->pid == caller || !parent ||
                !parent->in_tree)
                continue;
            process->in_tree = grew = true;
            TRY(vec_push(pids, process->pid));
        }
    }
    return 0;
}

int descendants_add(pid_vec *pids)
{
    GUARD(family_fini) struct family family = {0};
    vec_each(pid, pids)
        TRY(store(&family, (struct relative){*pid, .in_tree = true}));
    int complete = 0;
    for (int pass = 0; !complete && pass < MOST_PASSES; pass++)
        complete = read_parents(&family);
    TRY(complete);
    TRY(add_children(&family, pids));
    return complete;
}
