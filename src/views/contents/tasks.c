/* The tree of a recording's threads, as perf report --tasks prints it. */
#include <stdio.h>

#include "base/escape.h"
#include "views/contents/contents.h"

enum {
    MOST_INDENT = 100,
};

/* An id that is used again gets a new one. */
struct listed_task {
    pid_t pid, tid, parent_tid;
    char comm[COMM_SIZE];
    bool has_children;
    bool is_settled;                       /* its fork or its exit has been seen */
    uint32_t parent, first_child, sibling; /* 0 for none */
};

/* The first task is not a thread, but stands above those whose parent is not known. */
struct task_tree {
    VEC(struct listed_task) tasks;
    struct map by_tid;
};

static void task_tree_fini(struct task_tree *tree)
{
    vec_fini(&tree->tasks);
    map_fini(&tree->by_tid);
}

static int add_task(struct task_tree *tree, pid_t pid, pid_t tid, uint32_t *index)
{
    *index = (uint32_t)tree->tasks.len;
    TRY(vec_push(&tree->tasks, (struct listed_task){pid, tid, -1}));
    snprintf(vec_last(&tree->tasks)->comm, COMM_SIZE, tid ? ":%d" : "swapper", tid);
    return map_put(&tree->by_tid, (uint32_t)tid, *index);
}

static int find_task(struct task_tree *tree, pid_t pid, pid_t tid, uint32_t *index)
{
    *index = map_get(&tree->by_tid, (uint32_t)tid);
    return *index == MAP_NONE ? add_task(tree, pid, tid, index) : 0;
}

/* perf describes running tasks in any order, so a task may have children before its own fork. */
static int take_fork(struct task_tree *tree, const struct sideband *fork, uint32_t *index)
{
    uint32_t parent = 0;
    if (fork->parent_tid != -1)
        TRY(find_task(tree, fork->parent_pid, fork->parent_tid, &parent));
    bool is_new = tree->tasks.items[*index].is_settled;
    uint32_t above = parent;
    for (size_t steps = 0; above && above != *index && steps < MOST_INDENT; steps++)
        above = tree->tasks.items[above].parent;
    /* A task that may be above its parent would make a cycle. */
    if (is_new || (above && tree->tasks.items[*index].has_children) || parent == *index)
        TRY(add_task(tree, fork->pid, fork->tid, index));
    struct listed_task *task = &tree->tasks.items[*index];
    task->parent = parent;
    task->parent_tid = fork->parent_tid;
    task->is_settled = tree->tasks.items[parent].has_children = true;
    return 0;
}

static int take_record(struct task_tree *tree, const struct replayed_record *record)
{
    const struct thread *thread = record->at.thread;
    uint32_t type = record->kind == REPLAY_TASK ? record->sideband.type : 0;
    if (thread->tid == -1)
        return 0;
    uint32_t index;
    TRY(find_task(tree, thread->process->pid, thread->tid, &index));
    if (type == PERF_RECORD_FORK)
        TRY(take_fork(tree, &record->sideband, &index));
    struct listed_task *task = &tree->tasks.items[index];
    task->is_settled |= type == PERF_RECORD_EXIT;
    memcpy(task->comm, thread->comm, COMM_SIZE);
    return 0;
}

static void write_tree(struct task_tree *tree, struct buf *out)
{
    struct listed_task *tasks = tree->tasks.items;
    for (uint32_t at = (uint32_t)tree->tasks.len; --at > 0;) {
        tasks[at].sibling = tasks[tasks[at].parent].first_child;
        tasks[tasks[at].parent].first_child = at;
    }
    buf_printf(out, "# %8s %8s %8s  comm\n", "pid", "tid", "ppid");
    size_t depth = 0;
    for (uint32_t at = tasks->first_child; at;) {
        const struct listed_task *task = &tasks[at];
        buf_printf(out, "  %8d %8d %8d |", task->pid, task->tid, task->parent_tid);
        buf_repeat(out, ' ', min_u64(depth++, MOST_INDENT));
        escape_terminal(out, task->comm);
        buf_putc(out, '\n');
        uint32_t next = task->first_child;
        for (; !next && at; at = tasks[at].parent, depth--)
            next = tasks[at].sibling;
        at = next;
    }
}

int contents_tasks(struct replay *replay, struct buf *out, struct tally_error *err)
{
    GUARD(task_tree_fini) struct task_tree tree = {0};
    uint32_t idle;
    if (vec_push(&tree.tasks, (struct listed_task){0}) < 0 || add_task(&tree, 0, 0, &idle) < 0)
        return error_oom(err);
    struct replayed_record record;
    for (int more; (more = replay_next(replay, &record, err));) {
        TRY(more);
        if (take_record(&tree, &record) < 0)
            return error_oom(err);
    }
    write_tree(&tree, out);
    return 0;
}
