#include "trace/sources/pause/family.h"

#include "base/error.h"
#include "sys/clock.h"
#include "sys/file.h"

enum {
    MOST_NEW_IDS = 4096, /* beyond this, listing /proc is quicker */
    SCAN_SHARE = 20,     /* listings take at most one part in this many of the time */
};

#define FIRST_RETRY_NS (NS_PER_MS / 2)
#define LAST_RETRY_NS (500 * NS_PER_MS)

/* An id that /proc does not show. Its task has ended, or its fork has not finished. */
struct unborn_task {
    pid_t tid;
    uint64_t due, delay;
};

static int read_last_id(const struct followed_family *family, pid_t *id)
{
    char text[128];
    ssize_t len = TEMP_FAILURE_RETRY(pread(family->fd, text, sizeof text - 1, 0));
    int rc = len < 0 ? error_if_shortage(NULL, -errno) : 0;
    text[len < 0 ? 0 : len] = '\0';
    const char *last = strrchr(text, ' ');
    *id = last ? (pid_t)strtol(last, NULL, 10) : 0;
    return rc;
}

int family_open(struct followed_family *family)
{
    family->fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    TRY(family->fd < 0 ? error_if_shortage(NULL, -errno) : read_last_id(family, &family->last_id));
    GUARD(pid_vec_fini) pid_vec pids = {0};
    if (family->target->kind != TARGET_COMMAND)
        TRY(error_if_shortage(NULL, proc_processes(&pids)));
    vec_each(pid, &pids)
        TRY(map_put(&family->older, (uint32_t)*pid, 0));
    return 0;
}

static void free_thread(struct followed_thread *thread)
{
    followed_close_files(thread);
    free(thread->transfer);
    free(thread);
}

static void free_process(struct followed_process *process)
{
    mappings_fini(&process->mappings);
    free(process);
}

void family_fini(struct followed_family *family)
{
    vec_each(thread, &family->threads)
        free_thread(*thread);
    vec_each(process, &family->processes)
        free_process(*process);
    vec_fini(&family->threads);
    vec_fini(&family->processes);
    vec_fini(&family->unborn);
    map_fini(&family->by_tid);
    map_fini(&family->by_pid);
    map_fini(&family->older);
    fd_close(&family->fd);
}

struct followed_thread *family_thread(const struct followed_family *family, pid_t tid)
{
    uint32_t index = map_get(&family->by_tid, (uint32_t)tid);
    return index == MAP_NONE || family->threads.items[index]->has_ended
               ? NULL
               : family->threads.items[index];
}

static struct followed_process *find_process(const struct followed_family *family, pid_t pid)
{
    uint32_t index = map_get(&family->by_pid, (uint32_t)pid);
    return index == MAP_NONE || !family->processes.items[index]->threads
               ? NULL
               : family->processes.items[index];
}

static int add_process(struct followed_family *family, struct followed_process wanted,
                       struct followed_process **process)
{
    *process = malloc(sizeof **process);
    if (!*process || vec_push(&family->processes, *process) < 0) {
        free(*process);
        return -ENOMEM;
    }
    **process = wanted;
    return map_put(&family->by_pid, (uint32_t)wanted.pid, (uint32_t)family->processes.len - 1);
}

static int add_thread(struct followed_family *family, struct followed_process *process, pid_t tid,
                      bool is_new)
{
    struct followed_thread *thread = malloc(sizeof *thread);
    if (!thread || vec_push(&family->threads, thread) < 0) {
        free(thread);
        return -ENOMEM;
    }
    *thread = (struct followed_thread){tid, process, .progress_fd = -1, .state_fd = -1,
                                       .counts = is_new ? COUNTS_FROM_BIRTH : COUNTS_FROM_LOOK};
    process->threads++;
    return map_put(&family->by_tid, (uint32_t)tid, (uint32_t)family->threads.len - 1);
}

static int add_listed_threads(struct followed_family *family, struct followed_process *process,
                              bool is_new)
{
    GUARD(pid_vec_fini) pid_vec tids = {0};
    TRY(error_if_shortage(NULL, proc_threads(process->pid, &tids)));
    vec_each(tid, &tids) {
        if (family_thread(family, *tid) || (is_new && *tid == process->pid))
            continue;
        TRY(add_thread(family, process, *tid, is_new));
        if (is_new)
            TRY(output_sideband(family->output,
                                &(struct sideband){PERF_RECORD_FORK, process->pid, *tid,
                                                   process->pid, process->pid}));
    }
    return 0;
}

int family_lose_task(struct followed_family *family, int rc)
{
    TRY(error_if_shortage(NULL, rc));
    family->has_unread_tasks |= rc < 0 && rc != -ESRCH;
    return -ESRCH;
}

static int add_target(struct followed_family *family, pid_t tid)
{
    const struct target *target = family->target;
    struct task_status status;
    int rc = task_status_read(tid, &status);
    if (rc < 0)
        return error_if_shortage(NULL, family_lose_task(family, rc));
    if (family_thread(family, tid))
        return 0;
    bool is_command = target->kind == TARGET_COMMAND;
    struct followed_process *process = find_process(family, status.pid);
    if (!process)
        TRY(add_process(family,
                        (struct followed_process){status.pid, .is_new = is_command,
                                                  .takes_threads = target->inherit &&
                                                                   target->kind != TARGET_THREADS},
                        &process));
    return target->kind == TARGET_PROCESSES ? add_listed_threads(family, process, false)
                                            : add_thread(family, process, tid, is_command);
}

int family_begin(struct followed_family *family, pid_t command)
{
    if (family->target->kind == TARGET_COMMAND) {
        family->command = command;
        return add_target(family, command);
    }
    for (size_t i = 0; i < family->target->id_count; i++)
        TRY(add_target(family, family->target->ids[i]));
    return 0;
}

/* With -t, only the children of the chosen threads count. Returns 1 for one of them. */
static int is_child_of_followed(const struct followed_family *family,
                                const struct followed_process *parent, pid_t child)
{
    vec_each(item, &family->threads) {
        if ((*item)->process != parent)
            continue;
        GUARD(fd_close) int fd = task_file_open(parent->pid, (*item)->tid, "children");
        GUARD(buf_fini) struct buf text = {0};
        TRY(error_if_shortage(NULL, fd < 0 ? fd : file_read_rest(fd, &text)));
        char *end;
        for (const char *at = buf_text(&text);; at = end) {
            if (strtol(at, &end, 10) == child)
                return 1;
            if (end == at)
                break;
        }
    }
    return 0;
}

static int add_child(struct followed_family *family, const struct task_status *status)
{
    const struct followed_process *parent = find_process(family, status->parent);
    /* tally adopts the command's orphans, and starts nothing else while it records. */
    bool is_orphan = family->command && status->parent == getpid();
    int belongs = !parent                 ? is_orphan
                  : parent->takes_threads ? 1
                                          : is_child_of_followed(family, parent, status->pid);
    if (belongs <= 0)
        return belongs;
    pid_t from = parent ? parent->pid : status->pid;
    struct followed_process *process;
    TRY(add_process(family,
                    (struct followed_process){status->pid, status->parent, .is_new = true,
                                              .takes_threads = true},
                    &process));
    TRY(add_thread(family, process, status->pid, true));
    TRY(output_sideband(family->output, &(struct sideband){PERF_RECORD_FORK, status->pid,
                                                           status->pid, from, from}));
    return add_listed_threads(family, process, true);
}

/* Follows the task if it is one of the family. Returns -ESRCH if /proc does not show it. */
static int consider(struct followed_family *family, pid_t tid)
{
    if (family_thread(family, tid) || find_process(family, tid) || tid == family->command)
        return 0;
    struct task_status status;
    int rc = task_status_read(tid, &status);
    if (rc < 0)
        return rc == -ESRCH ? rc : error_if_shortage(NULL, rc);
    struct followed_process *process = find_process(family, status.pid);
    if (!process)
        return status.pid == tid ? add_child(family, &status) : 0;
    family->has_left_out_threads |= !process->takes_threads;
    if (!process->takes_threads)
        return 0;
    TRY(add_thread(family, process, tid, true));
    return output_sideband(family->output, &(struct sideband){PERF_RECORD_FORK, process->pid, tid,
                                                              process->pid, process->pid});
}

/* Looks through the listings of /proc. */
static int scan(struct followed_family *family, uint64_t now)
{
    if (now < family->scan_due)
        return 0;
    for (size_t i = 0, count = family->processes.len; i < count; i++) {
        struct followed_process *process = family->processes.items[i];
        if (process->threads && process->takes_threads)
            TRY(add_listed_threads(family, process, true));
    }
    GUARD(pid_vec_fini) pid_vec pids = {0};
    TRY(error_if_shortage(NULL, proc_processes(&pids)));
    vec_each(pid, &pids)
        if (map_get(&family->older, (uint32_t)*pid) == MAP_NONE)
            TRY(error_if_shortage(NULL, consider(family, *pid)));
    family->scan_due = now + (clock_now() - now) * SCAN_SHARE;
    return 0;
}

static int retry_unborn(struct followed_family *family, uint64_t now)
{
    size_t kept = 0;
    vec_each(task, &family->unborn) {
        if (task->due <= now) {
            int rc = consider(family, task->tid);
            TRY(error_if_shortage(NULL, rc));
            if (rc == 0 || task->delay >= LAST_RETRY_NS)
                continue;
            task->delay = task->delay ? 4 * task->delay : FIRST_RETRY_NS;
            task->due = now + task->delay;
        }
        family->unborn.items[kept++] = *task;
    }
    family->unborn.len = kept;
    return 0;
}

int family_discover(struct followed_family *family, uint64_t now)
{
    if (!family->target->inherit)
        return 0;
    pid_t before = family->last_id;
    if (before)
        TRY(read_last_id(family, &family->last_id));
    if (!family->last_id)
        return scan(family, now);
    /* After the highest id, the kernel starts again from the low ones. */
    if (family->last_id < before || family->last_id - before > MOST_NEW_IDS) {
        family->scan_due = 0;
        return scan(family, now);
    }
    for (pid_t tid = before + 1; tid <= family->last_id; tid++)
        TRY(vec_push(&family->unborn, (struct unborn_task){tid}));
    return retry_unborn(family, now);
}

void family_greet(struct followed_family *family, const struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    if (!process->regions_are_known && !process->layout.stack_start) {
        process->layout = thread->state.layout;
        process->is_forked = thread->state.is_forked;
    }
    /* LeakSanitizer and crash handlers trace their own process from a child with no exit signal. */
    struct followed_process *parent = find_process(family, process->parent);
    if (parent && thread->tid == process->pid && !thread->state.exit_signal &&
        thread->state.layout.stack_start && !process->traces_parent) {
        process->traces_parent = true;
        parent->tracers++;
    }
}

int family_end_thread(struct followed_family *family, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    thread->has_ended = true;
    followed_close_files(thread);
    struct followed_process *parent = --process->threads == 0 && process->traces_parent
                                          ? find_process(family, process->parent)
                                          : NULL;
    if (parent && parent->tracers)
        parent->tracers--;
    return output_sideband(family->output,
                           &(struct sideband){PERF_RECORD_EXIT, process->pid, thread->tid,
                                              process->parent, process->parent});
}

int family_sweep(struct followed_family *family)
{
    size_t kept = 0;
    vec_each(thread, &family->threads) {
        if ((*thread)->has_ended)
            free_thread(*thread);
        else
            family->threads.items[kept++] = *thread;
    }
    family->threads.len = kept;
    kept = 0;
    vec_each(process, &family->processes) {
        if ((*process)->threads)
            family->processes.items[kept++] = *process;
        else
            free_process(*process);
    }
    family->processes.len = kept;
    map_fini(&family->by_tid);
    map_fini(&family->by_pid);
    for (uint32_t i = 0; i < family->threads.len; i++)
        TRY(map_put(&family->by_tid, (uint32_t)family->threads.items[i]->tid, i));
    for (uint32_t i = 0; i < family->processes.len; i++)
        TRY(map_put(&family->by_pid, (uint32_t)family->processes.items[i]->pid, i));
    return 0;
}
