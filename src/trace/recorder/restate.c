#include "trace/recorder/restate.h"

#include "sys/file.h"
#include "trace/sources/existing.h"

struct restatement {
    struct writer *writer;
    const struct process_table *processes;
    struct map begun; /* a set of instances of processes */
    uint64_t born;    /* of the process whose data is being mapped */
};

static const struct mapping *mapping_after(const struct process *process,
                                           const struct mapping *mapping)
{
    const struct mapping *near[2];
    address_space_around(process->space, mapping ? mapping->start : 0, near);
    return mapping ? near[1] : near[0] ?: near[1];
}

#define each_mapping(mapping, process) \
    for (const struct mapping *mapping = NULL; ((mapping) = mapping_after(process, mapping));)

static bool is_inherited(const struct process *process, const struct mapping *mapping)
{
    return mapping->image->kind == IMAGE_JIT && mapping->image->pid != process->pid;
}

static void write_mapping(struct writer *writer, pid_t pid, const struct mapping *mapping,
                          uint64_t time)
{
    struct sideband change = {PERF_RECORD_MMAP2,
                              pid,
                              pid,
                              .start = mapping->start,
                              .size = mapping->end - mapping->start,
                              .file_off = mapping->file_off,
                              .file = mapping->image->identity};
    write_sideband(writer, &change, time);
}

/* Writes the instance's first record, once: a fork of `parent`, or with 0 an exec. */
static int begin_instance(struct restatement *to, pid_t pid, uint64_t born, pid_t parent)
{
    uint64_t key = hash_word(born) + (uint32_t)pid;
    if (!born || map_get(&to->begun, key) != MAP_NONE)
        return 0;
    const struct thread *leader = thread_by_tid(to->processes, pid);
    struct sideband change = {parent ? PERF_RECORD_FORK : PERF_RECORD_COMM,
                              pid,
                              pid,
                              parent,
                              parent,
                              leader ? leader->comm : "",
                              .is_exec = !parent};
    write_sideband(to->writer, &change, born);
    return map_put(&to->begun, key, 0);
}

/* Code that was generated before a fork has its names under the parent, so the fork is restated. */
static int begin_process(struct restatement *to, const struct process *process)
{
    const struct image *code = NULL;
    each_mapping(mapping, process)
        if (is_inherited(process, mapping) && (!code || mapping->image->born > code->born))
            code = mapping->image;
    const struct process *parent = code ? process_by_pid(to->processes, code->pid) : NULL;
    if (code && !(parent && parent->threads && parent->born == code->born)) {
        TRY(begin_instance(to, code->pid, code->born, 0));
        each_mapping(mapping, process)
            if (mapping->image == code)
                write_mapping(to->writer, code->pid, mapping, code->born);
    }
    return begin_instance(to, process->pid, process->born, code ? code->pid : 0);
}

static int write_if_data(void *context, const struct sideband *below,
                         const struct sideband *mapping)
{
    const struct restatement *to = context;
    if (mapping->is_data)
        write_sideband(to->writer, mapping, to->born);
    return 0;
}

static int write_data(struct restatement *to, const struct process *process)
{
    struct path path;
    GUARD(buf_fini) struct buf maps = {0};
    TRY(error_if_shortage(
        NULL, file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/maps", process->pid), &maps)));
    to->born = process->born;
    return maps.len ? existing_mappings(process->pid, maps.data, write_if_data, to) : 0;
}

static int write_process(struct restatement *to, const struct process *process, bool with_data)
{
    TRY(begin_process(to, process));
    each_mapping(mapping, process)
        if (!is_inherited(process, mapping))
            write_mapping(to->writer, process->pid, mapping, process->born);
    return with_data && process->space ? write_data(to, process) : 0;
}

static int compare_births(const void *left, const void *right)
{
    const struct process *a = *(const struct process *const *)left;
    const struct process *b = *(const struct process *const *)right;
    return COMPARE(a->born, b->born) ?: COMPARE(a->pid, b->pid);
}

/* Parents come before their children. */
static int write_processes(struct restatement *to, bool with_data)
{
    VEC(const struct process *) running = {0};
    int rc = 0;
    vec_each(process, &to->processes->processes)
        rc = rc ?: (*process)->threads ? vec_push(&running, *process) : 0;
    vec_sort(&running, compare_births);
    vec_each(process, &running)
        rc = rc ?: write_process(to, *process, with_data);
    vec_fini(&running);
    return rc;
}

int restate_tasks(struct writer *writer, const struct recorded_tasks *tasks, bool with_data)
{
    struct restatement to = {writer, &tasks->processes};
    int rc = write_processes(&to, with_data);
    map_fini(&to.begun);
    vec_each(item, &tasks->processes.threads) {
        const struct thread *thread = *item;
        const struct process *process = thread->process;
        /* A leader that has exited still gives its process the name. */
        if (thread->tid > 0 && process->threads && (!thread->exited || thread->tid == process->pid))
            write_sideband(writer,
                           &(struct sideband){PERF_RECORD_COMM, process->pid, thread->tid,
                                              .comm = thread->comm},
                           process->born);
    }
    return rc;
}
