#include "symbols/process/process.h"

#include <stdio.h>

#include "base/bounds.h"

enum {
    /* A task is sampled for a moment after its exit, so it outlasts this many others. */
    RETIRED_KEPT = 2048,
};

static void unmap_all(struct process_table *table, struct process *process)
{
    address_space_release(process->space, &table->mappings);
    process->space = NULL;
    process->version = ++table->versions;
}

static void process_free(struct process_table *table, struct process *process)
{
    unmap_all(table, process);
    free(process);
}

void process_table_fini(struct process_table *table)
{
    vec_each(process, &table->processes)
        process_free(table, *process);
    vec_each(thread, &table->threads)
        free(*thread);
    vec_fini(&table->processes);
    vec_fini(&table->threads);
    vec_fini(&table->free_indices);
    map_fini(&table->by_tid);
    map_fini(&table->by_pid);
}

struct process *process_by_pid(const struct process_table *table, pid_t pid)
{
    uint32_t index = map_get(&table->by_pid, (uint32_t)pid);
    return index == MAP_NONE ? NULL : table->processes.items[index];
}

static struct process *process_get(struct process_table *table, pid_t pid)
{
    struct process *process = process_by_pid(table, pid);
    if (process)
        return process;
    process = malloc(sizeof *process);
    if (!process || vec_push(&table->processes, process) < 0) {
        free(process);
        return NULL;
    }
    *process = (struct process){.pid = pid, .version = ++table->versions};
    return map_put(&table->by_pid, (uint32_t)pid, (uint32_t)table->processes.len - 1) < 0 ? NULL
                                                                                          : process;
}

struct thread *thread_by_tid(const struct process_table *table, pid_t tid)
{
    uint32_t index = map_get(&table->by_tid, (uint32_t)tid);
    return index == MAP_NONE ? NULL : table->threads.items[index];
}

struct thread *thread_find_or_add(struct process_table *table, pid_t pid, pid_t tid)
{
    struct thread *known = thread_by_tid(table, tid);
    if (known)
        return known;
    struct process *process = process_get(table, pid);
    struct thread *thread = malloc(sizeof *thread);
    if (!process || !thread || vec_push(&table->threads, thread) < 0) {
        free(thread);
        return NULL;
    }
    uint32_t index = table->free_indices.len ? table->free_indices.items[--table->free_indices.len]
                                             : (uint32_t)table->threads.len - 1;
    *thread = (struct thread){.tid = tid, .index = index, .process = process};
    snprintf(thread->comm, sizeof thread->comm, tid ? ":%d" : "swapper", tid);
    process->threads++;
    return map_put(&table->by_tid, (uint32_t)tid, (uint32_t)table->threads.len - 1) < 0 ? NULL
                                                                                        : thread;
}

int process_fork(struct process_table *table, pid_t pid, pid_t tid, pid_t parent_pid,
                 pid_t parent_tid)
{
    const struct thread *parent = thread_get(table, parent_pid, parent_tid);
    struct thread *thread = thread_get(table, pid, tid);
    struct process *process = process_get(table, pid);
    if (!parent || !thread || !process)
        return -ENOMEM;
    /* The tid may have been another task's. */
    thread->process->threads -= !thread->exited;
    thread->process = process;
    thread->exited = false;
    thread->retired = 0;
    process->threads++;
    memmove(thread->comm, parent->comm, sizeof thread->comm);
    if (process == parent->process)
        return 0;
    unmap_all(table, process);
    process->space = address_space_share(parent->process->space);
    return 0;
}

int process_name(struct process_table *table, pid_t pid, pid_t tid, const char *comm, bool is_exec)
{
    struct thread *thread = thread_get(table, pid, tid);
    if (!thread)
        return -ENOMEM;
    snprintf(thread->comm, sizeof thread->comm, "%s", comm);
    /* A thread that calls exec takes the tid of its leader, which has just exited. */
    thread->process->threads += thread->exited;
    thread->exited = false;
    thread->retired = 0;
    if (is_exec)
        unmap_all(table, thread->process);
    return 0;
}

int process_exit(struct process_table *table, pid_t pid, pid_t tid)
{
    struct thread *thread = thread_get(table, pid, tid);
    if (!thread)
        return -ENOMEM;
    if (!thread->exited && --thread->process->threads == 0)
        unmap_all(table, thread->process);
    thread->exited = true;
    return 0;
}

static bool is_stale(const struct process_table *table, const struct thread *thread)
{
    return thread->retired && thread->retired + RETIRED_KEPT <= table->retirements;
}

static int sweep(struct process_table *table)
{
    int rc = 0;
    memset(table->recent, 0, sizeof table->recent);
    vec_each(thread, &table->threads)
        (*thread)->process->stale = true;
    vec_each(thread, &table->threads)
        (*thread)->process->stale &= is_stale(table, *thread);
    size_t kept = 0;
    vec_each(item, &table->threads) {
        struct thread *thread = *item;
        struct process *process = thread->process;
        /* A leader is kept as long as its process, because it gives the process its name. */
        if (!process->stale && (thread->tid == process->pid || !is_stale(table, thread))) {
            table->threads.items[kept++] = thread;
            continue;
        }
        process->threads -= !thread->exited;
        rc = rc ?: vec_push(&table->free_indices, thread->index);
        free(thread);
    }
    table->threads.len = kept;
    kept = 0;
    vec_each(process, &table->processes) {
        if ((*process)->stale)
            process_free(table, *process);
        else
            table->processes.items[kept++] = *process;
    }
    table->processes.len = kept;
    return rc;
}

int process_retire(struct process_table *table, pid_t tid)
{
    struct thread *thread = thread_by_tid(table, tid);
    if (!thread)
        return 0;
    thread->retired = ++table->retirements;
    if (table->retirements % RETIRED_KEPT)
        return 0;
    int rc = sweep(table);
    map_fini(&table->by_tid);
    map_fini(&table->by_pid);
    for (uint32_t i = 0; i < table->threads.len; i++)
        TRY(map_put(&table->by_tid, (uint32_t)table->threads.items[i]->tid, i));
    for (uint32_t i = 0; i < table->processes.len; i++)
        TRY(map_put(&table->by_pid, (uint32_t)table->processes.items[i]->pid, i));
    return rc;
}

int process_map(struct process_table *table, pid_t pid, struct mapping mapping)
{
    struct process *process = process_get(table, pid);
    if (!process)
        return -ENOMEM;
    if (mapping.end <= mapping.start)
        return 0;
    if (table->mappings > LIMIT_MAPPINGS && address_space_is_shared(process->space)) {
        table->over_limit = true;
        unmap_all(table, process);
    }
    process->version = ++table->versions;
    return address_space_map(&process->space, mapping, &table->mappings);
}

void process_end(const struct process *process, struct image_table *images, uint64_t time)
{
    struct image *image = image_by_key(images, image_key_of(&anonymous_memory, process->pid));
    if (image && !image->ended)
        image->ended = time;
}

void process_begin(struct process *process, struct image_table *images, uint64_t time, bool is_exec)
{
    struct image *earlier = image_by_key(images, image_key_of(&anonymous_memory, process->pid));
    process_end(process, images, time);
    if (earlier)
        earlier->retired = true;
    if (earlier || !is_exec)
        process->files_since = time;
    process->born = time;
}

struct image *process_jit_image(const struct process *process, struct image_table *images)
{
    struct image *image = image_get(images, &anonymous_memory, process->pid);
    if (image)
        image->born = process->born;
    return image;
}
