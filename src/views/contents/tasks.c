/* The tree of a recording's threads, as perf report --tasks prints it. */
#include "base/escape.h"
#include "views/contents/contents.h"

enum {
    MOST_INDENT = 100,
};

/* An id that is used again gets a new one. A parent comes before its children. */
struct listed_task {
    pid_t pid, tid, parent_tid;
    char comm[COMM_SIZE];
    uint32_t parent, depth;
    uint32_t first_child, last_child, sibling; /* 0 for none */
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

static int add_task(struct task_tree *tree, pid_t tid, pid_t parent_tid)
{
    uint32_t parent = map_get(&tree->by_tid, (uint32_t)parent_tid);
    parent = parent == MAP_NONE ? 0 : parent;
    uint32_t index = (uint32_t)tree->tasks.len;
    uint32_t depth = parent ? tree->tasks.items[parent].depth + 1 : 0;
    TRY(vec_push(&tree->tasks,
                 (struct listed_task){
                     .tid = tid, .parent_tid = parent_tid, .parent = parent, .depth = depth}));
    struct listed_task *tasks = tree->tasks.items;
    uint32_t last = tasks[parent].last_child;
    *(last ? &tasks[last].sibling : &tasks[parent].first_child) = index;
    tasks[parent].last_child = index;
    return map_put(&tree->by_tid, (uint32_t)tid, index);
}

static int take_record(struct task_tree *tree, const struct replayed_record *record)
{
    const struct thread *thread = record->at.thread;
    if (thread->tid == -1)
        return 0;
    if (record->kind == REPLAY_TASK && record->sideband.type == PERF_RECORD_FORK)
        TRY(add_task(tree, thread->tid, record->sideband.parent_tid));
    else if (map_get(&tree->by_tid, (uint32_t)thread->tid) == MAP_NONE)
        TRY(add_task(tree, thread->tid, -1));
    struct listed_task *task = &tree->tasks.items[map_get(&tree->by_tid, (uint32_t)thread->tid)];
    task->pid = thread->process->pid;
    memcpy(task->comm, thread->comm, COMM_SIZE);
    return 0;
}

static void write_tree(const struct listed_task *tasks, struct buf *out)
{
    buf_printf(out, "# %8s %8s %8s  comm\n", "pid", "tid", "ppid");
    for (uint32_t at = tasks->first_child; at;) {
        const struct listed_task *task = &tasks[at];
        buf_printf(out, "  %8d %8d %8d |", task->pid, task->tid, task->parent_tid);
        buf_repeat(out, ' ', min_u64(task->depth, MOST_INDENT));
        escape_terminal(out, task->comm);
        buf_putc(out, '\n');
        uint32_t next = task->first_child;
        for (; !next && at; at = tasks[at].parent)
            next = tasks[at].sibling;
        at = next;
    }
}

int contents_tasks(struct replay *replay, struct buf *out, struct tally_error *err)
{
    GUARD(task_tree_fini) struct task_tree tree = {0};
    if (vec_push(&tree.tasks, (struct listed_task){0}) < 0)
        return error_oom(err);
    struct replayed_record record;
    for (int more; (more = replay_next(replay, &record, err));) {
        TRY(more);
        if (take_record(&tree, &record) < 0)
            return error_oom(err);
    }
    write_tree(tree.tasks.items, out);
    return 0;
}
