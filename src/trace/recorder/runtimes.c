#include "trace/recorder/runtimes.h"

#include <sys/syscall.h>

#include "base/bounds.h"
#include "stacks/hotspot/hotspot.h"
#include "stacks/python/python.h"
#include "stacks/runtime/exports.h"
#include "stacks/v8/v8.h"
#include "trace/recorder/sink.h"
#include "trace/sources/pause/procfs.h"

enum {
    ANNOUNCE_EVERY_NS = 50000000 /* while a process's samples come without their frames */
};

static const struct runtime *const known[] = {&python_runtime, &hotspot_runtime, &v8_runtime};

struct binary_runtime {
    const struct runtime *runtime;
    const char *refusal; /* NULL if its version is known */
    uint64_t build[];
};

struct followed_runtime {
    struct runtime_reader reader;
    uint64_t announce_due;
    bool is_late; /* its samples need the running process */
    const char *noted_caveat;
    bool is_recorded; /* the recording says that it is read, or why not */
    uint64_t build[];
};

#define each_followed(item, process)      \
    array_each(item, (process)->followed) \
        if (*(item))

const char *runtime_name(enum runtime_id id)
{
    array_each(runtime, known)
        if ((*runtime)->id == id)
            return (*runtime)->name;
    return "";
}

static const struct binary_runtime *describe(struct binary *binary, const struct runtime *runtime)
{
    struct binary_runtime *found =
        arena_alloc(binary->arena, 1, sizeof *found + runtime->build_size);
    GUARD(buf_fini) struct buf refusal = {0};
    if (found) {
        memset(found, 0, sizeof *found + runtime->build_size);
        found->runtime = runtime;
        if (!runtime->describe(binary, found->build, &refusal))
            found->refusal = arena_strdup(binary->arena, buf_text(&refusal));
    }
    if (!binary->arena->failed && !refusal.failed)
        return found;
    *binary->failure = ENOMEM;
    return NULL;
}

static const struct binary_runtime *search(struct binary *binary)
{
    if (!binary->runtime_searched && !binary_changed(binary))
        array_each(runtime, known)
            if (!binary->runtime && exports_may_have(binary, (*runtime)->mark) &&
                exports_find(binary, (*runtime)->mark).st_value)
                binary->runtime = describe(binary, *runtime);
    binary->runtime_searched = true;
    return binary->runtime;
}

static const struct binary_runtime *search_mapping(const struct mapping *mapping, uint64_t *bias)
{
    struct binary *binary = mapping && mapping->image ? mapping->image->binary : NULL;
    if (!binary || mapping->image->kind != IMAGE_FILE || !search(binary))
        return NULL;
    /* The mapping may begin in the page before its segment. */
    vec_each(segment, &binary->segments) {
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < mapping->file_off + (mapping->end - mapping->start) &&
            mapping->file_off < segment->p_offset + segment->p_filesz) {
            *bias = mapping->start - mapping->file_off + segment->p_offset - segment->p_vaddr;
            return binary->runtime;
        }
    }
    return NULL;
}

static int announce(struct runtimes *runtimes, pid_t pid, pid_t tid, const void *build,
                    uint64_t bias)
{
    GUARD(fd_close) int fd = -1;
    char text[TASK_FILE_BYTES];
    struct task_state state;
    int rc = task_file_read(&fd, pid, tid, "stat", text);
    if (rc < 0 || !task_state_parse(text, &state) || !state.layout.stack_start)
        return error_if_shortage(NULL, rc);
    struct python_program program = {
        {state.layout.code_start, state.layout.code_end, state.layout.stack_start},
        python_layout_at(build, bias)};
    return queue_add_python(runtimes->queue, &program);
}

static struct runtime_process *find_process(const struct runtimes *runtimes, pid_t pid)
{
    size_t count = vec_count_up_to(&runtimes->processes, pid, pid);
    struct runtime_process *process = count ? &runtimes->processes.items[count - 1] : NULL;
    return process && process->pid == pid ? process : NULL;
}

int runtimes_see_early(struct runtimes *runtimes, pid_t pid, const struct mapping *mapping)
{
    uint64_t bias;
    const struct binary_runtime *found = search_mapping(mapping, &bias);
    return found && !found->refusal && found->runtime == &python_runtime
               ? announce(runtimes, pid, pid, found->build, bias)
               : 0;
}

static void count_late_reader(struct runtimes *runtimes, struct followed_runtime *followed,
                              bool is_late)
{
    runtimes->late_readers += (size_t)(is_late - followed->is_late);
    followed->is_late = is_late;
    queue_set_hurry(runtimes->queue, runtimes->late_readers > 0);
}

static int follow(struct runtimes *runtimes, pid_t pid, const struct runtime_reader *model,
                  const char *refusal)
{
    const struct runtime *runtime = model->runtime;
    struct runtime_process *process = find_process(runtimes, pid);
    if (!process) {
        size_t at = vec_count_up_to(&runtimes->processes, pid, pid);
        TRY(vec_push(&runtimes->processes, (struct runtime_process){0}));
        process = &runtimes->processes.items[at];
        memmove(process + 1, process, (runtimes->processes.len - 1 - at) * sizeof *process);
        *process = (struct runtime_process){pid};
    }
    /* Of two copies of a runtime, the dynamic linker binds every name to the first. */
    if (process->followed[runtime->id])
        return 0;
    struct followed_runtime *followed = calloc(1, sizeof *followed + runtime->build_size);
    if (!followed)
        return -ENOMEM;
    followed->reader =
        (struct runtime_reader){runtime,
                                memcpy(followed->build, model->build, runtime->build_size),
                                model->bias,
                                .memory = {pid},
                                .functions = &runtimes->sink->functions,
                                .frames = &runtimes->frames};
    if (refusal)
        buf_puts(&followed->reader.refusal, refusal);
    process->followed[runtime->id] = followed;
    count_late_reader(runtimes, followed, runtime->visit);
    return followed->reader.refusal.failed ? -ENOMEM : 0;
}

static void forget(struct runtimes *runtimes, struct runtime_process *process)
{
    each_followed(followed, process) {
        struct runtime_reader *reader = &(*followed)->reader;
        count_late_reader(runtimes, *followed, false);
        if (reader->state)
            reader->runtime->fini(reader->state);
        free(reader->state);
        buf_fini(&reader->refusal);
        free(*followed);
    }
    memmove(process, process + 1,
            (size_t)(vec_last(&runtimes->processes) - process) * sizeof *process);
    runtimes->processes.len--;
}

void runtimes_fini(struct runtimes *runtimes)
{
    while (runtimes->processes.len)
        forget(runtimes, vec_last(&runtimes->processes));
    vec_fini(&runtimes->processes);
    vec_fini(&runtimes->frames);
}

static int inherit(struct runtimes *runtimes, const struct sideband *change)
{
    const struct runtime_process *found = find_process(runtimes, change->parent_pid);
    struct runtime_process parent = found ? *found : (struct runtime_process){0};
    each_followed(followed, &parent) {
        const struct runtime_reader *reader = &(*followed)->reader;
        TRY(follow(runtimes, change->pid, reader, reader->refusal.data));
    }
    return 0;
}

int runtimes_see(struct runtimes *runtimes, const struct process_table *processes,
                 const struct sideband *change)
{
    const struct process *process = process_by_pid(processes, change->pid);
    if (sideband_is_mapping(change)) {
        struct runtime_reader model = {0};
        const struct mapping *mapping = process ? process_find(process, change->start) : NULL;
        const struct runtime_process *own = find_process(runtimes, change->pid);
        /* The way out of the trampolines of -X perf is read from their instructions. */
        if (own && own->followed[RUNTIME_PYTHON] && mapping && mapping->image &&
            mapping->image->kind == IMAGE_JIT)
            count_late_reader(runtimes, own->followed[RUNTIME_PYTHON], true);
        const struct binary_runtime *found = search_mapping(mapping, &model.bias);
        if (!found)
            return 0;
        model.runtime = found->runtime;
        model.build = found->build;
        TRY(follow(runtimes, change->pid, &model, found->refusal));
        const struct runtime_reader *first =
            &find_process(runtimes, change->pid)->followed[found->runtime->id]->reader;
        return first->runtime == &python_runtime && !first->refusal.len
                   ? announce(runtimes, change->pid, change->pid, first->build, first->bias)
                   : 0;
    }
    bool is_fork = change->type == PERF_RECORD_FORK && change->pid != change->parent_pid;
    struct runtime_process *own = find_process(runtimes, change->pid);
    if (own && (is_fork || change->is_exec || !process ||
                (change->type == PERF_RECORD_EXIT && !process->threads)))
        forget(runtimes, own);
    return is_fork ? inherit(runtimes, change) : 0;
}

void runtimes_begin_part(struct runtimes *runtimes)
{
    vec_each(process, &runtimes->processes)
        each_followed(item, process)
            (*item)->is_recorded = false;
}

int runtimes_copy_blocked(struct runtimes *runtimes, const struct thread *thread,
                          struct buf *snapshot)
{
    const struct runtime_process *process = find_process(runtimes, thread->process->pid);
    struct followed_runtime *followed = process ? process->followed[RUNTIME_PYTHON] : NULL;
    /* The C library keeps this list in the thread's control block. */
    uint64_t list = 0;
    size_t size;
    if (!followed || followed->reader.refusal.len ||
        syscall(SYS_get_robust_list, thread->tid, &list, &size) < 0 || !list)
        return 0;
    struct runtime_reader *reader = &followed->reader;
    struct python_walk walk = {python_layout_at(reader->build, reader->bias)};
    python_walk_begin(&walk, list, 0, 0, 0);
    remote_begin(&reader->memory, thread->tid);
    python_copy_frames(&walk, &reader->memory, snapshot);
    return snapshot->failed ? -ENOMEM : 0;
}

static bool is_usable(const struct followed_runtime *followed)
{
    return !followed->reader.refusal.len && followed->reader.state;
}

static void prepare(struct followed_runtime *followed, const struct thread *thread)
{
    struct runtime_reader *reader = &followed->reader;
    struct proc_task task = {.uid = (uid_t)-1};
    runtime_keep(reader, error_if_shortage(NULL, proc_task(thread->process->pid, &task)));
    reader->author = task.uid;
    reader->state = calloc(1, reader->runtime->state_size);
    runtime_keep(reader, reader->state ? 0 : -ENOMEM);
}

bool runtimes_begin(struct runtimes *runtimes, const struct thread *thread, uint64_t time)
{
    runtimes->current = find_process(runtimes, thread->process->pid);
    runtimes->frames.len = 0;
    if (LIKELY(!runtimes->current))
        return false;
    bool visits = false;
    each_followed(followed, runtimes->current) {
        struct runtime_reader *reader = &(*followed)->reader;
        if (!reader->state && !reader->refusal.len)
            prepare(*followed, thread);
        reader->now = time;
        reader->is_cut = reader->is_missed = false;
        remote_begin(&reader->memory, thread->tid);
        visits |= is_usable(*followed) && reader->runtime->visit;
    }
    return visits;
}

bool runtimes_visit(void *runtimes, const struct callee *callee, size_t depth,
                    struct unwind_state *state, enum caller_outcome *outcome)
{
    struct runtimes *own = runtimes;
    if (!depth) /* a precise sample may be unwound twice */
        own->frames.len = 0;
    each_followed(followed, own->current) {
        struct runtime_reader *reader = &(*followed)->reader;
        reader->depth = depth;
        if (is_usable(*followed) && reader->runtime->visit &&
            reader->runtime->visit(reader, callee, state, outcome))
            return true;
    }
    return false;
}

static int take_outcome(struct runtimes *runtimes, struct followed_runtime *followed,
                        const struct sample *sample, bool has_frames)
{
    struct runtime_reader *reader = &followed->reader;
    const struct runtime *runtime = reader->runtime;
    struct runtime_totals *totals = &runtimes->totals[runtime->id];
    if (reader->refusal.len) {
        if (!followed->is_recorded)
            notes_add(runtimes->notes,
                      "tally does not know %s's frames in %s, so it shows only the machine code",
                      runtime->name, reader->refusal.data);
        followed->is_recorded = true;
        return 0;
    }
    totals->found += has_frames && !reader->is_missed;
    totals->missed += reader->is_missed;
    totals->is_forbidden |= reader->memory.is_forbidden;
    if (reader->caveat && reader->caveat != followed->noted_caveat)
        notes_add(runtimes->notes, "%s", followed->noted_caveat = reader->caveat);
    if (has_frames && !followed->is_recorded) {
        followed->is_recorded = true;
        record_sink_follow_runtime(runtimes->sink, runtime->id, reader->memory.pid);
    }
    if (runtime == &python_runtime && !sample->snapshot_size &&
        reader->now >= followed->announce_due) {
        followed->announce_due = reader->now + ANNOUNCE_EVERY_NS;
        TRY(announce(runtimes, reader->memory.pid, reader->memory.tid, reader->build,
                     reader->bias));
    }
    return -reader->failure;
}

int runtimes_finish(struct runtimes *runtimes, const struct sample *sample,
                    struct stack_frame *frames, size_t *count, enum stack_quality *quality)
{
    if (LIKELY(!runtimes->current))
        return 0;
    bool is_complete = *quality == STACK_COMPLETE;
    bool is_cut = false;
    bool is_visited = runtimes->frames.len;
    *count = runtime_frames_merge(&runtimes->frames, frames, *count, LIMIT_FRAMES, &is_cut);
    each_followed(followed, runtimes->current) {
        struct runtime_reader *reader = &(*followed)->reader;
        runtimes->frames.len = 0;
        if (is_usable(*followed) && reader->runtime->read_snapshot) {
            reader->runtime->read_snapshot(reader, sample, frames, *count, is_complete);
            *count = runtime_frames_merge(&runtimes->frames, frames, *count, LIMIT_FRAMES, &is_cut);
        }
        is_cut |= reader->is_cut;
        TRY(take_outcome(runtimes, *followed, sample,
                         reader->runtime->visit ? is_visited : runtimes->frames.len > 0));
    }
    *quality = is_cut ? STACK_CUT : *quality;
    return 0;
}
