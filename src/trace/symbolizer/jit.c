/* The names of generated code. For perf's recordings they come from the files that it left. */
#include "symbols/image/jit.h"

#include <time.h>

#include "symbols/image/running.h"
#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

#define OWN_RECORDER_ADVICE "; or use 'tally record', which needs no flag"

/* A record that begins an instance of a process, or that maps generated code. */
struct process_step {
    uint64_t time;
    pid_t pid;
    bool is_birth;
};

typedef VEC(struct process_step) process_step_vec;

static bool is_birth(const struct sideband *change)
{
    return change->is_exec ||
           (change->type == PERF_RECORD_FORK && change->pid != change->parent_pid);
}

static bool maps_generated_code(const struct sideband *change)
{
    return sideband_is_mapping(change) && !change->is_data &&
           (image_kind_of(change->file.path) == IMAGE_JIT || jit_is_dump(change->file.path) ||
            sideband_maps_shared_memory(change));
}

int jit_take_change(struct symbolizer *symbolizer, const struct perf_event_header *record,
                    const struct sideband *change)
{
    struct process *process = process_by_pid(symbolizer->processes, change->pid);
    if (process && is_birth(change))
        process_begin(process, symbolizer->images, reader_time_of(symbolizer->reader, record),
                      change->is_exec);
    if (!process || !maps_generated_code(change))
        return 0;
    const struct image *image = process_jit_image(process, symbolizer->images);
    struct image_lookup *lookup = image ? image_lookup_of(symbolizer, image) : NULL;
    if (!lookup)
        return -ENOMEM;
    if (jit_is_dump(change->file.path))
        lookup->dump = arena_strdup(&symbolizer->arena, change->file.path);
    return 0;
}

static int add_step(struct symbolizer *symbolizer, const struct perfdata_reader *reader,
                    const struct perf_event_header *record, void *context)
{
    struct sideband change;
    if (record->type == PERF_RECORD_SAMPLE || sideband_decode(record, &change) <= 0)
        return 0;
    /* The kernel's own, such as an executable [stack], are no sign of a runtime. */
    bool counts = is_birth(&change) ||
                  (maps_generated_code(&change) &&
                   (change.file.path[0] == '/' || after_prefix(change.file.path, "[anon")));
    struct process_step step = {reader_time_of(reader, record), change.pid, is_birth(&change)};
    return counts ? vec_push((process_step_vec *)context, step) : 0;
}

static int compare_steps(const void *left, const void *right)
{
    const struct process_step *a = left;
    const struct process_step *b = right;
    return a->pid != b->pid     ? COMPARE(a->pid, b->pid)
           : a->time != b->time ? COMPARE(a->time, b->time)
                                : COMPARE(b->is_birth, a->is_birth);
}

/* A pid has one perf map, which the last of its processes to generate code has written. */
static int find_last_writers(struct symbolizer *symbolizer)
{
    symbolizer->jit_read_ahead = true;
    process_step_vec steps = {0};
    int rc = symbolizer_scan(symbolizer, add_step, &steps);
    vec_sort(&steps, compare_steps);
    for (size_t i = 1; rc == 0 && i < steps.len; i++) {
        const struct process_step *birth = &steps.items[i - 1];
        if (birth->is_birth && !birth[1].is_birth && birth[1].pid == birth->pid)
            rc = vec_push(&symbolizer->writers_born, birth->time)
                     ?: map_put(&symbolizer->writer_by_pid, (uint32_t)birth->pid,
                                (uint32_t)symbolizer->writers_born.len - 1);
    }
    vec_fini(&steps);
    return rc;
}

static bool has_later_writer(const struct symbolizer *symbolizer, const struct image *image)
{
    uint32_t index = map_get(&symbolizer->writer_by_pid, (uint32_t)image->pid);
    return index != MAP_NONE && symbolizer->writers_born.items[index] > image->born;
}

/* Anybody can put a link in /tmp, and the lines of its target would show as names. */
static void open_runtime_file(struct symbolizer *symbolizer, const char *recorded, int *fd)
{
    struct path path;
    struct stat info;
    if (*fd >= 0 || !recorded || !(*symbolizer->paths.symfs || files_same_host(symbolizer)))
        return;
    *fd = foreign_open_unlinked(
        AT_FDCWD, path_printf(&path, "%s%s", symbolizer->paths.symfs, recorded), &info);
    error_keep_file_failure(failure_of(symbolizer), *fd < 0 ? errno : 0);
}

static int read_names(struct symbolizer *symbolizer, struct image *image,
                      struct image_lookup *lookup)
{
    struct jit *jit = image->jit;
    bool is_file = symbolizer->reader->size;
    TRY(is_file && !symbolizer->jit_read_ahead ? find_last_writers(symbolizer) : 0);
    lookup->lost_files = has_later_writer(symbolizer, image);
    if (!lookup->lost_files)
        open_runtime_file(symbolizer, lookup->path, &jit->map);
    open_runtime_file(symbolizer, lookup->dump, &jit->dump);
    /* The runtime behind a stream may still be running. */
    lookup->tried = is_file;
    int rc = jit_refresh(
        jit, is_file || (jit->map >= 0 && !running_thread(image->pid, failure_of(symbolizer))));
    fd_close(&jit->map);
    fd_close(&jit->dump);
    /* A later process may have written its jitdump over this one's. */
    if (lookup->lost_files &&
        (!jit->dump_has_times ||
         jit->dump_began >= symbolizer->writers_born
                                .items[map_get(&symbolizer->writer_by_pid, (uint32_t)image->pid)]))
        code_history_fini(&jit->history);
    return rc;
}

static bool has_monotonic_clock(const struct perfdata_reader *reader)
{
    const struct perf_event_attr *attr = reader->events.len ? &reader->events.items->attr.f : NULL;
    return attr && attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
           attr->sample_type & PERF_SAMPLE_TIME;
}

static int open_jit(struct symbolizer *symbolizer, struct image *image, struct image_lookup *lookup)
{
    const struct thread *leader = thread_get(symbolizer->processes, image->pid, image->pid);
    TRY(leader ? jit_open(image, symbolizer->images, leader->comm) : -ENOMEM);
    image->jit->dump_has_times = has_monotonic_clock(symbolizer->reader);
    lookup->file = arena_printf(&symbolizer->arena, "[JIT] tid %d", image->pid);
    lookup->path = arena_printf(&symbolizer->arena, "/tmp/perf-%d.map", image->pid);
    return 0;
}

static bool name_from_history(struct code_location *location, struct code_history *history,
                              uint64_t time, uint64_t *until)
{
    const struct code_load *load =
        history ? code_history_find(history, location->offset, time, until) : NULL;
    if (load && load->name) {
        location->name = load->name;
        location->start = load->start;
    }
    return location->name;
}

static int name_from_image(struct symbolizer *symbolizer, struct image *image, uint64_t time,
                           uint64_t *until, struct code_location *location)
{
    if (has_stored_symbols(symbolizer)) {
        name_from_history(location, jit_stored_history(symbolizer, image), time, until);
        return 0;
    }
    struct image_lookup *lookup = image_lookup_of(symbolizer, image);
    if (!lookup)
        return -ENOMEM;
    TRY(image->jit ? 0 : open_jit(symbolizer, image, lookup));
    lookup->reported |= image == location->image;
    location->file = lookup->file;
    location->path = lookup->path;
    if (!name_from_history(location, &image->jit->history, time, until) && !lookup->tried) {
        TRY(read_names(symbolizer, image, lookup));
        name_from_history(location, &image->jit->history, time, until);
    }
    symbolizer->saw_python_names |= location->name && after_prefix(location->name, "py::");
    return 0;
}

int jit_locate_again(struct symbolizer *symbolizer, struct code_location *location, uint64_t *until)
{
    struct image *own = location->own_code;
    TRY(name_from_image(symbolizer, own, location->time, until, location));
    /* A child may run what its parent had generated before the fork. */
    return location->name || own == location->image
               ? 0
               : name_from_image(symbolizer, location->image, own->born, &(uint64_t){0}, location);
}

int jit_locate(struct symbolizer *symbolizer, const struct process *process,
               struct code_location *location)
{
    struct process *changing = process_by_pid(symbolizer->processes, process->pid);
    location->time = process->time;
    location->own_code = process_jit_image(process, symbolizer->images);
    if (!location->own_code)
        return -ENOMEM;
    uint64_t until = process->names_change ?: UINT64_MAX;
    TRY(jit_locate_again(symbolizer, location, &until));
    if (changing && until != UINT64_MAX)
        changing->names_change = until;
    return 0;
}

static void add_image_notes(struct symbolizer *symbolizer, const struct jit *jit,
                            const struct image_lookup *lookup)
{
    if (lookup->reported && !jit->history.count && lookup->lost_files)
        notes_add(symbolizer->notes, JIT_UNNAMED_NOTE, jit->comm,
                  "a later process with the same pid generated code too, and the files with the "
                  "names are its; use 'tally record'");
    else if (lookup->reported && !jit->history.count && !jit->over_limit)
        notes_add(symbolizer->notes, JIT_UNNAMED_NOTE "%s", jit->comm, jit_advice(jit),
                  jit_is_read_by_tally(jit) ? OWN_RECORDER_ADVICE : "");
    if (jit->reused && jit->history.count)
        notes_add(symbolizer->notes, JIT_REUSED_NOTE "%s", jit->comm,
                  jit->dump_read && !has_monotonic_clock(symbolizer->reader)
                      ? "; record with 'perf record -k mono'"
                      : "");
    jit_note_limit(jit, symbolizer->notes);
}

void jit_add_notes(struct symbolizer *symbolizer)
{
    vec_each(image, &symbolizer->images->images)
        if ((*image)->jit)
            add_image_notes(symbolizer, (*image)->jit, &symbolizer->lookups.items[(*image)->index]);
    if (symbolizer->saw_python && !symbolizer->saw_python_names &&
        !symbolizer->options->omits_python_advice)
        notes_add(symbolizer->notes,
                  "Python's functions show only as its interpreter: %s, or run python 3.12 or "
                  "later with -X perf",
                  has_stored_symbols(symbolizer)
                      ? "record a version that tally knows with --sampler bpf or pause"
                      : "record with 'tally record'");
}
