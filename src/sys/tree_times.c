#include "sys/tree_times.h"

#include "base/error.h"
#include "sys/descendants.h"

void tree_times_fini(struct tree_times *tree)
{
    vec_fini(&tree->members);
    map_fini(&tree->by_pid);
}

static struct tree_member *find(const struct tree_times *tree, pid_t pid)
{
    uint32_t index = map_get(&tree->by_pid, (uint64_t)pid);
    return index == MAP_NONE ? NULL : &tree->members.items[index];
}

/* The same process in another reading, and not one that has been given its pid. */
static struct tree_member *find_same(const struct tree_times *tree,
                                     const struct tree_member *member)
{
    struct tree_member *same = find(tree, member->pid);
    return same && same->stat.start_ticks == member->stat.start_ticks ? same : NULL;
}

/* Parents come before their children, so one that is waited for meanwhile is never seen twice. */
static int read_members(struct tree_times *tree, pid_vec *pids)
{
    TRY(error_if_shortage(NULL, descendants_add(pids)));
    vec_each(pid, pids) {
        struct tree_member member = {*pid};
        int rc = proc_process_stat(*pid, &member.stat);
        TRY(error_if_shortage(NULL, rc));
        if (rc < 0)
            continue;
        TRY(map_put(&tree->by_pid, (uint64_t)*pid, (uint32_t)tree->members.len));
        TRY(vec_push(&tree->members, member));
    }
    return 0;
}

static void add(struct cpu_times *sum, struct cpu_times times)
{
    sum->user_ns += times.user_ns;
    sum->system_ns += times.system_ns;
}

static struct cpu_times excess(struct cpu_times times, struct cpu_times over)
{
    return (struct cpu_times){times.user_ns - min_u64(times.user_ns, over.user_ns),
                              times.system_ns - min_u64(times.system_ns, over.system_ns)};
}

/* Keeps the time of a process that has gone from being counted again in an ancestor's. */
static int hand_over(const struct tree_times *before, const struct tree_member *gone,
                     struct tree_times *now)
{
    const struct tree_member *ancestor = gone;
    for (size_t depth = 0; depth < before->members.len; depth++) {
        ancestor = find(before, ancestor->stat.parent);
        if (!ancestor)
            break;
        struct tree_member *heir = find_same(now, ancestor);
        if (heir) {
            add(&heir->counted, gone->stat.own);
            add(&heir->counted, gone->counted);
            return 0;
        }
    }
    return -ESRCH;
}

int tree_times_update(struct tree_times *tree, const pid_t *roots, size_t count)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    for (size_t i = 0; i < count && !tree->members.len; i++)
        TRY(vec_push(&pids, roots[i]));
    vec_each(member, &tree->members)
        TRY(vec_push(&pids, member->pid));
    GUARD(tree_times_fini) struct tree_times now = {.total = tree->total};
    TRY(read_members(&now, &pids));
    vec_each(member, &tree->members)
        if (!find_same(&now, member))
            TRY(hand_over(tree, member, &now));
    vec_each(member, &now.members) {
        const struct tree_member *earlier = find_same(tree, member) ?: &(struct tree_member){0};
        add(&member->counted, earlier->counted);
        add(&now.total, excess(member->stat.own, earlier->stat.own));
        struct cpu_times unseen = excess(member->stat.children, member->counted);
        add(&now.total, unseen);
        add(&member->counted, unseen);
    }
    struct tree_times old = *tree;
    *tree = now;
    now = old;
    return tree->members.len ? 0 : -ESRCH;
}
