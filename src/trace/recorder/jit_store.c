#include "trace/recorder/jit_store.h"

#include "base/bounds.h"
#include "symbols/image/running.h"
#include "trace/recorder/jit_files.h"

enum {
    SECTION_BYTES = 32768,
    POLL_NS = 20000000,
    /* A file's time is that of the latest tick, so a map can seem up to this much older than it is.
     */
    MAP_DOUBT_NS = 30000000,
};

/* An address that was sampled between two times, and whose names may not all be stored. */
struct sampled_code {
    uint64_t addr, first, last; /* `last` is 0 until the next flush */
};

/* One instance of a process. */
struct followed_jit {
    struct image *image;
    struct jit_files files;
    VEC(struct sampled_code) waiting;
    struct map waiting_at;
    bool is_sampled;
    bool maps_code;     /* it does not merely run what it has inherited */
    bool has_successor; /* a later instance with its pid generates code too */
    bool is_closed;
};

static void followed_free(struct followed_jit *followed)
{
    if (followed->image->jit)
        jit_files_close(&followed->files, followed->image->jit);
    image_fini(followed->image);
    vec_fini(&followed->waiting);
    map_fini(&followed->waiting_at);
    free(followed);
}

void jit_store_fini(struct jit_store *store)
{
    vec_each(followed, &store->followed)
        followed_free(*followed);
    vec_fini(&store->followed);
    vec_fini(&store->by_image);
    map_fini(&store->excused);
    buf_fini(&store->section);
}

static uint64_t instance_key(pid_t pid, uint64_t born)
{
    return hash_word(born) + (uint32_t)pid;
}

int jit_store_excuse(struct jit_store *store, pid_t pid)
{
    const struct process *process = process_by_pid(&store->tasks->processes, pid);
    return process ? map_put(&store->excused, instance_key(pid, process->born), 0) : 0;
}

static struct followed_jit *followed_of(const struct jit_store *store, const struct image *image)
{
    return image->index < store->by_image.len ? store->by_image.items[image->index] : NULL;
}

static int follow(struct jit_store *store, const struct process *process,
                  struct followed_jit **followed)
{
    struct recorded_tasks *tasks = store->tasks;
    struct image *image = process_jit_image(process, &tasks->images);
    if (!image)
        return -ENOMEM;
    if ((*followed = followed_of(store, image)))
        return 0;
    vec_each(earlier, &store->followed)
        (*earlier)->has_successor |= (*earlier)->image->pid == process->pid;
    const struct thread *leader = thread_get(&tasks->processes, process->pid, process->pid);
    struct followed_jit **slot = vec_reach(&store->by_image, image->index);
    struct followed_jit *made = leader && slot ? malloc(sizeof *made) : NULL;
    if (!made || vec_push(&store->followed, made) < 0) {
        free(made);
        return -ENOMEM;
    }
    *made = (struct followed_jit){image, {.folder = -1}};
    if (jit_open(image, &tasks->images, leader->comm) < 0) {
        free(store->followed.items[--store->followed.len]);
        return -ENOMEM;
    }
    *followed = *slot = made;
    image->ended = 0;
    image->jit->dump_has_times = true;
    return jit_files_open(&made->files, process, &tasks->images.failure);
}

int jit_store_take(struct jit_store *store, const struct sideband *change, uint64_t time)
{
    struct recorded_tasks *tasks = store->tasks;
    struct process *process = process_by_pid(&tasks->processes, change->pid);
    if (!process)
        return 0;
    if (change->is_exec || (change->type == PERF_RECORD_FORK && change->pid != change->parent_pid))
        process_begin(process, &tasks->images, time, change->is_exec);
    if (change->type == PERF_RECORD_EXIT && !process->threads)
        process_end(process, &tasks->images, time);
    if (!sideband_is_mapping(change))
        return 0;
    bool is_dump = jit_is_dump(change->file.path);
    if (!is_dump && image_kind_of(change->file.path) != IMAGE_JIT)
        return 0;
    struct followed_jit *followed;
    TRY(follow(store, process, &followed));
    followed->maps_code = true;
    if (is_dump)
        jit_files_use_dump(&followed->files, followed->image->jit, change->pid, change->file.path,
                           &tasks->images.failure);
    return 0;
}

static int wait_for_name(struct followed_jit *followed, struct sampled_code code)
{
    followed->is_sampled = true;
    uint32_t index = map_get(&followed->waiting_at, code.addr);
    if (index == MAP_NONE) {
        TRY(vec_push(&followed->waiting, code));
        return map_put(&followed->waiting_at, code.addr, (uint32_t)followed->waiting.len - 1);
    }
    struct sampled_code *known = &followed->waiting.items[index];
    known->first = min_u64(known->first, code.first);
    known->last = 0;
    return 0;
}

int jit_store_add(struct jit_store *store, const struct process *process, struct image *image,
                  uint64_t addr)
{
    struct followed_jit *own;
    TRY(follow(store, process, &own));
    store->sampled = true;
    /* A child may run what its parent had generated before the fork. */
    struct followed_jit *parent = image == own->image ? NULL : followed_of(store, image);
    TRY(parent ? wait_for_name(parent, (struct sampled_code){addr, process->born}) : 0);
    return wait_for_name(own, (struct sampled_code){addr, store->flushed});
}

static int read_files(struct jit_store *store, struct followed_jit *followed, uint64_t ended)
{
    return followed->is_sampled && !followed->is_closed
               ? jit_files_read(&followed->files, followed->image->jit, ended,
                                &store->tasks->images.failure)
               : 0;
}

int jit_store_poll(struct jit_store *store, uint64_t now)
{
    store->poll_due = now + POLL_NS;
    vec_each(followed, &store->followed)
        TRY(read_files(store, *followed, (*followed)->image->ended));
    return 0;
}

static void end_section(struct jit_store *store)
{
    /* Even an empty section tells a reader to look ahead for names that come late. */
    if (store->section.len || (store->sampled && !store->began))
        write_section(store->writer, SECTION_JIT_NAMES, 0, buf_text(&store->section),
                      store->section.len);
    store->began |= store->sampled;
    buf_clear(&store->section);
}

static void write_load(struct jit_store *store, const struct image *image, struct code_load *load)
{
    if (load->stored_in == store->writer->part)
        return;
    load->stored_in = store->writer->part;
    struct buf *out = &store->section;
    put_u32(out, (uint32_t)image->pid);
    put_u64(out, image->born);
    put_u64(out, load->since);
    put_u32(out, load->order);
    put_u64(out, load->start);
    put_u32(out, load->size);
    buf_puts(out, load->name ?: "");
    buf_putc(out, '\0');
    if (out->len > SECTION_BYTES)
        end_section(store);
}

enum names_written {
    WROTE_NONE,
    WROTE_EARLIER, /* there are more after the horizon */
    WROTE_ALL
};

/*
 * Stores each name that the address had while it was sampled. The files are ahead of the records,
 * and what they say after `horizon` may be about a later process.
 */
static enum names_written write_names(struct jit_store *store, const struct image *image,
                                      const struct sampled_code *code, uint64_t horizon)
{
    for (uint64_t time = code->first, until; time <= code->last; time = until) {
        until = UINT64_MAX;
        struct code_load *load = code_history_find(&image->jit->history, code->addr, time, &until);
        if (!load || load->since > horizon)
            return time == code->first ? WROTE_NONE : WROTE_EARLIER;
        write_load(store, image, load);
    }
    return WROTE_ALL;
}

static int write_waiting(struct jit_store *store, struct followed_jit *followed, uint64_t now,
                         uint64_t horizon, size_t *unnamed)
{
    const struct jit *jit = followed->image->jit;
    size_t kept = 0;
    map_fini(&followed->waiting_at);
    vec_each(code, &followed->waiting) {
        code->last = code->last ?: now;
        enum names_written written = write_names(store, followed->image, code, horizon);
        /* A runtime buffers its jitdump, so the record of a change may be yet to come. */
        bool may_change = jit->dump >= 0 && jit->dump_has_times && jit->dump_time <= code->last;
        *unnamed += written == WROTE_NONE;
        if ((written != WROTE_ALL || may_change) && kept < LIMIT_JIT_UNNAMED)
            followed->waiting.items[kept++] = *code;
    }
    followed->waiting.len = kept;
    for (uint32_t i = 0; i < kept; i++)
        TRY(map_put(&followed->waiting_at, followed->waiting.items[i].addr, i));
    return 0;
}

static void add_notes(struct jit_store *store, const struct followed_jit *followed,
                      bool lacks_names, uint64_t horizon)
{
    const struct jit *jit = followed->image->jit;
    bool reused = jit->reused && jit->reused_at <= horizon;
    if (lacks_names && followed->has_successor && jit->map >= 0)
        notes_add(store->notes,
                  "some code that %s generates has no names: the next program with its pid "
                  "generated code too, and they share one perf map; a jitdump has the times",
                  jit->comm);
    else if (lacks_names && followed->maps_code && !jit->history.count && !jit->over_limit)
        notes_add(store->notes, JIT_UNNAMED_NOTE, jit->comm, jit_advice(jit));
    if (reused && jit->map_read)
        notes_add(store->notes,
                  "%s put new code at addresses that it had used, and a perf map does not say "
                  "when, so some samples may have the name of earlier or later code; a jitdump "
                  "has the times",
                  jit->comm);
    else if (reused)
        notes_add(store->notes, JIT_REUSED_NOTE, jit->comm);
    jit_note_limit(jit, store->notes);
}

static int flush_one(struct jit_store *store, struct followed_jit *followed, uint64_t now,
                     bool is_last)
{
    const struct image *image = followed->image;
    uint64_t ended = image->ended;
    /* The exit of a first thread that had gone before the recording began is never reported. */
    if (is_last && !ended && followed->is_sampled &&
        !running_thread(image->pid, &store->tasks->images.failure))
        ended = UINT64_MAX;
    /* Its children may still run its code. */
    followed->is_sampled |= ended && image->last_used == store->tasks->sweeps;
    TRY(read_files(store, followed, ended));
    size_t unnamed = 0;
    /* Until then the records may yet show that the map's latest lines are a successor's. */
    bool is_settled = is_last || (ended && now >= ended + MAP_DOUBT_NS);
    uint64_t horizon = ended ?: is_last || store->ends_file ? UINT64_MAX : now;
    if (image->jit->map_read && (followed->has_successor || !(is_settled || store->ends_file)))
        horizon -= min_u64(horizon, MAP_DOUBT_NS);
    TRY(write_waiting(store, followed, now, horizon, &unnamed));
    if (map_get(&store->excused, instance_key(image->pid, image->born)) == MAP_NONE)
        add_notes(store, followed, unnamed && is_settled, horizon);
    if (ended && is_settled) {
        jit_files_close(&followed->files, image->jit);
        followed->is_closed = true;
    }
    return 0;
}

int jit_store_flush(struct jit_store *store, uint64_t now, bool is_last)
{
    int rc = 0;
    size_t kept = 0;
    vec_each(item, &store->followed) {
        struct followed_jit *followed = *item;
        rc = rc ?: flush_one(store, followed, now, is_last);
        if (!followed->is_closed || followed->image->last_used == store->tasks->sweeps) {
            store->followed.items[kept++] = followed;
            continue;
        }
        store->by_image.items[followed->image->index] = NULL;
        followed_free(followed);
    }
    store->followed.len = kept;
    end_section(store);
    store->flushed = now;
    store->sampled = store->ends_file = false;
    return store->section.failed ? -ENOMEM : rc;
}
