#include "trace/recorder/tasks.h"

#include "symbols/image/running.h"

enum {
    EARLY_SEARCHED = 256 /* for the file that a new mapping replaces */
};

struct early_mapping {
    pid_t pid;
    uint64_t inode;         /* of its record */
    struct mapping mapping; /* without an image if it has no file */
    bool taken;
};

void tasks_fini(struct recorded_tasks *tasks)
{
    mapped_files_fini(&tasks->files);
    image_table_fini(&tasks->images);
    process_table_fini(&tasks->processes);
    vec_fini(&tasks->loading);
    vec_fini(&tasks->early);
}

int tasks_sweep(struct recorded_tasks *tasks)
{
    uint64_t now = ++tasks->sweeps;
    vec_each(process, &tasks->processes.processes)
        address_space_mark_images((*process)->space, now);
    size_t kept = 0;
    vec_each(early, &tasks->early) {
        if (early->taken)
            continue;
        if (early->mapping.image)
            early->mapping.image->last_used = now;
        tasks->early.items[kept++] = *early;
    }
    tasks->early.len = kept;
    tasks->early_taken = 0;
    int rc = mapped_files_sweep(&tasks->files, now);
    array_each(old, tasks->displaced)
        if (old->mapping.image && image_is_stale(old->mapping.image, now))
            *old = (struct process_mapping){0};
    return rc ?: image_table_sweep(&tasks->images, now);
}

static bool has_binary(const struct mapping *mapping)
{
    return mapping && mapping->image && mapping->image->binary;
}

/* Makes the mapping a part of `origin`, which it overlaps or adjoins, if it holds the same code. */
static bool take_if_copy(pid_t pid, const struct mapping *origin, struct mapping *mapping)
{
    if (!has_binary(origin) || origin->image->kind != IMAGE_FILE || origin->image->retired ||
        origin->start >= mapping->end || origin->end < mapping->start)
        return false;
    uint64_t file_off = origin->file_off + mapping->start - origin->start;
    if (!running_code_equals((struct mapped_range){pid, mapping->start, mapping->end},
                             origin->image->binary, file_off))
        return false;
    mapping->image = origin->image;
    mapping->file_off = file_off;
    return true;
}

/* To get huge pages, some programs copy their code to other memory at the same address. */
static void find_moved_code(struct recorded_tasks *tasks, pid_t pid, struct mapping *mapping)
{
    const struct process *process = process_by_pid(&tasks->processes, pid);
    const uint64_t places[] = {mapping->start, mapping->end - 1, mapping->start - 1};
    const struct mapping *tried = NULL;
    array_each(addr, places) {
        const struct mapping *origin = process ? process_find(process, *addr) : NULL;
        if (origin != tried && take_if_copy(pid, origin, mapping))
            return;
        tried = origin;
    }
    size_t count = min_u64(tasks->early.len - tasks->early_taken, EARLY_SEARCHED);
    for (size_t i = tasks->early.len - count; i < tasks->early.len; i++)
        if (tasks->early.items[i].pid == pid &&
            take_if_copy(pid, &tasks->early.items[i].mapping, mapping))
            return;
    array_each(old, tasks->displaced)
        if (old->pid == pid && take_if_copy(pid, &old->mapping, mapping))
            return;
}

static int open_mapping(struct recorded_tasks *tasks, const struct sideband *change,
                        struct mapping *mapping)
{
    *mapping = (struct mapping){change->start, change->start + change->size, change->file_off};
    if (image_kind_of(change->file.path) != IMAGE_FILE)
        return 0;
    TRY(held_files_are_many(&tasks->files.held) ? tasks_sweep(tasks) : 0);
    return mapped_files_open(&tasks->files, &tasks->images, change, mapping);
}

int tasks_open_early(struct recorded_tasks *tasks, const struct perf_event_header *record,
                     struct process_mapping *opened)
{
    struct sideband change;
    if (sideband_decode(record, &change) <= 0 || change.is_data)
        return 0;
    struct early_mapping early = {change.pid, change.file.inode};
    TRY(open_mapping(tasks, &change, &early.mapping));
    if (!has_binary(&early.mapping) && change.file.path[0] == '/')
        find_moved_code(tasks, change.pid, &early.mapping);
    *opened = (struct process_mapping){early.pid, early.mapping};
    return vec_push(&tasks->early, early);
}

/* False if the mapping was not opened early. */
static bool take_early(struct recorded_tasks *tasks, const struct sideband *change,
                       struct mapping *mapping)
{
    while (tasks->early_taken < tasks->early.len && tasks->early.items[tasks->early_taken].taken)
        tasks->early_taken++;
    for (size_t i = tasks->early_taken; i < tasks->early.len; i++) {
        struct early_mapping *early = &tasks->early.items[i];
        if (!early->taken && early->pid == change->pid && early->inode == change->file.inode &&
            early->mapping.start == change->start &&
            early->mapping.end == change->start + change->size) {
            *mapping = early->mapping;
            return early->taken = true;
        }
    }
    return false;
}

static void keep_displaced(struct recorded_tasks *tasks, pid_t pid, uint64_t addr)
{
    const struct process *process = process_by_pid(&tasks->processes, pid);
    const struct mapping *old = process ? process_find(process, addr) : NULL;
    if (has_binary(old))
        tasks->displaced[tasks->displacements++ % DISPLACED_KEPT] =
            (struct process_mapping){pid, *old};
}

static int open_vdso(struct recorded_tasks *tasks, const struct sideband *change)
{
    struct image *image = image_get(&tasks->images, &change->file, change->pid);
    /* A 32-bit process has a different vDSO from ours. */
    if (image && !image->binary && change->start > UINT32_MAX)
        image->binary = binary_open_vdso(&tasks->images.failure);
    return image ? 0 : -ENOMEM;
}

int tasks_apply(struct recorded_tasks *tasks, struct sideband *change)
{
    if (!sideband_is_mapping(change)) {
        TRY(sideband_apply(change, &tasks->processes, &tasks->images));
        return change->type == PERF_RECORD_EXIT ? process_retire(&tasks->processes, change->tid)
                                                : 0;
    }
    struct mapping mapping;
    /* A file that could not be opened early gets another try, since no later record may name it. */
    if (!take_early(tasks, change, &mapping) || !has_binary(&mapping))
        TRY(open_mapping(tasks, change, &mapping));
    const struct image *mapped = mapping.image;
    if (!has_binary(&mapping) && change->file.path[0] == '/')
        find_moved_code(tasks, change->pid, &mapping);
    if (!has_binary(&mapping))
        keep_displaced(tasks, change->pid, mapping.start);
    if (!has_binary(&mapping) && sideband_maps_shared_memory(change)) {
        change->file = anonymous_memory;
        mapping.image = NULL;
    }
    if (!mapping.image) {
        TRY(image_kind_of(change->file.path) == IMAGE_VDSO ? open_vdso(tasks, change) : 0);
        return sideband_apply(change, &tasks->processes, &tasks->images);
    }
    /* Copies of one build share an image, but each keeps its own path. */
    const struct file_identity *identity = &mapping.image->identity;
    bool keeps_path = mapping.image == mapped && mapping.file_off == change->file_off &&
                      identity->build_id_size && image_kind_of(change->file.path) == IMAGE_FILE;
    const char *path = keeps_path ? change->file.path : identity->path;
    change->file = *identity;
    change->file.path = path;
    change->file_off = mapping.file_off;
    return process_map(&tasks->processes, change->pid, mapping);
}

bool tasks_find_replaced(const struct recorded_tasks *tasks, const struct sideband *change,
                         struct sideband *gone)
{
    const struct process_table *table = &tasks->processes;
    const struct process *process = change->is_exec ? process_by_pid(table, change->pid) : NULL;
    const struct thread *leader = process ? thread_by_tid(table, change->tid) : NULL;
    if (!process || process->threads <= (leader && !leader->exited))
        return false;
    vec_each(thread, &table->threads) {
        if ((*thread)->process == process && *thread != leader && !(*thread)->exited) {
            *gone = (struct sideband){PERF_RECORD_EXIT, process->pid, (*thread)->tid};
            return true;
        }
    }
    return false;
}

int tasks_is_false_exit(struct recorded_tasks *tasks, const struct sideband *change)
{
    pid_vec *loading = &tasks->loading;
    if (change->is_exec)
        return vec_push(loading, change->tid);
    /* A true exit comes after the mappings of the new program. */
    bool was_loading = false;
    for (size_t i = loading->len; i-- > 0;) {
        if (loading->items[i] == change->tid) {
            loading->items[i] = loading->items[--loading->len];
            was_loading = true;
        }
    }
    return was_loading && change->type == PERF_RECORD_EXIT;
}
