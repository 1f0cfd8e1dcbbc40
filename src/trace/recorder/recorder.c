#include "trace/recorder/recorder.h"

#include <inttypes.h>
#include <sys/eventfd.h>

#include "base/bounds.h"
#include "stacks/native/rule.h"
#include "symbols/image/binary.h"
#include "symbols/image/jit.h"
#include "sys/privilege.h"
#include "target/launch/unwatched.h"
#include "trace/sources/existing.h"

int recorder_init(struct recorder *recorder, const struct setup *setup, struct capture *capture,
                  struct writer *writer, struct notes *notes)
{
    *recorder =
        (struct recorder){.setup = setup, .capture = capture, .writer = writer, .notes = notes};
    if (sysctl_read("perf_event_max_stack", &recorder->max_stack) < 0)
        recorder->max_stack = PERF_MAX_STACK_DEPTH;
    recorder->walker = walker_new(NULL, NULL);
    recorder->chain = calloc(LIMIT_KERNEL_FRAMES + LIMIT_FRAMES + 2, sizeof *recorder->chain);
    recorder->named = calloc(NAME_SLOTS, sizeof *recorder->named);
    return recorder->walker && recorder->chain && recorder->named ? 0 : -ENOMEM;
}

void recorder_fini(struct recorder *recorder)
{
    if (recorder->held)
        capture_give_back(recorder->capture, recorder->held);
    vec_each(image, &recorder->images.images) {
        rules_free((*image)->rules);
        binary_close((*image)->binary);
        jit_close((*image)->jit);
    }
    vec_each(thread, &recorder->processes.threads)
        off_cpu_free((*thread)->off_cpu);
    kallsyms_close(&recorder->kallsyms);
    image_table_fini(&recorder->images);
    process_table_fini(&recorder->processes);
    walker_free(recorder->walker);
    free(recorder->chain);
    free(recorder->named);
    vec_fini(&recorder->waiting);
    vec_fini(&recorder->loading);
    vec_fini(&recorder->kernel_addresses);
    buf_fini(&recorder->names);
}

/* Finds the image of a mapping, and opens its file. If the file has a build id, that identifies it.
 */
static struct image *open_image(struct recorder *recorder, const struct sideband *change)
{
    struct image_table *images = &recorder->images;
    struct file_identity identity = change->file;
    struct image *image = image_by_key(images, image_key_of(&identity, change->pid));
    enum image_kind kind = image_kind_of(identity.path);
    if (image && (image->binary || kind > IMAGE_VDSO))
        return image;
    struct binary *binary = NULL;
    /* A 32-bit process has another vDSO than ours. */
    if (kind == IMAGE_VDSO && change->start > UINT32_MAX)
        binary = binary_open_vdso();
    else if (kind == IMAGE_FILE)
        binary = binary_open(&identity, change->pid, change->start, change->start + change->size);
    if (!image && binary && kind == IMAGE_FILE) {
        identity.build_id_size = binary->build_id_size;
        memcpy(identity.build_id, binary->build_id, sizeof identity.build_id);
    }
    image = image ? image : image_get(images, &identity, change->pid);
    if (image && !image->binary)
        image->binary = binary;
    else
        binary_close(binary);
    if (!image || (kind == IMAGE_FILE && image_alias(images, &change->file, image) < 0))
        return NULL;
    return image;
}

static int open_jit(struct recorder *recorder, const struct sideband *change)
{
    struct image *image =
        image_get(&recorder->images, &(struct file_identity){"//anon"}, change->pid);
    const struct thread *thread = thread_get(&recorder->processes, change->pid, change->pid);
    if (!image || !thread)
        return -ENOMEM;
    if (!image->jit)
        TRY(jit_open(image, thread->comm));
    if (jit_is_dump(change->file.path))
        jit_use_dump(image->jit, change->pid, change->file.path);
    return 0;
}

int recorder_apply(void *context, const struct sideband *seen)
{
    struct recorder *recorder = context;
    struct sideband change = *seen;
    if (change.type == PERF_RECORD_MMAP2) {
        const struct image *image = open_image(recorder, &change);
        if (!image)
            return -ENOMEM;
        if (image->kind == IMAGE_JIT || jit_is_dump(change.file.path))
            TRY(open_jit(recorder, &change));
        if (image->kind == IMAGE_FILE) {
            change.file = image->identity;
            change.file.path = seen->file.path;
        }
    }
    struct thread *thread = change.type == PERF_RECORD_EXIT
                                ? thread_get(&recorder->processes, change.pid, change.tid)
                                : NULL;
    if (change.type == PERF_RECORD_EXIT || change.is_exec)
        capture_set_outline(recorder->capture, (uint32_t)change.tid, NULL);
    if (thread) {
        off_cpu_free(thread->off_cpu);
        thread->off_cpu = NULL;
    }
    write_sideband(recorder->writer, &change, recorder->now);
    TRY(sideband_apply(&change, &recorder->processes, &recorder->images));
    return thread && recorder->setup->lifeline ? process_retire(&recorder->processes, change.tid)
                                               : 0;
}

void recorder_add_existing(struct recorder *recorder)
{
    const struct target *target = &recorder->setup->selection.plan.target;
    GUARD(pid_vec_fini) pid_vec pids = {0};
    if (target->kind == TARGET_CPUS)
        proc_processes(&pids);
    for (size_t i = 0; i < target->id_count; i++) {
        struct proc_task task;
        if (proc_task(target->ids[i], &task) == 0 && (!pids.len || *vec_last(&pids) != task.pid))
            recorder_check(recorder, vec_push(&pids, task.pid));
    }
    vec_each(pid, &pids)
        recorder_check(recorder, existing_process(*pid, recorder_apply, recorder));
}

void recorder_emit(struct recorder *recorder, uint32_t event, const struct sample *sample,
                   uint16_t cpu_mode, enum stack_quality quality)
{
    write_sample(recorder->writer, event, sample, cpu_mode, quality);
    recorder->samples++;
    recorder->first_period += event ? 0 : sample->period;
    recorder->stacks[quality]++;
}

/* Copies the kernel's chain, with each return address moved into its call as the unwinder does. */
static enum stack_quality copy_chain(struct recorder *recorder, struct sample *sample)
{
    size_t len = min_u64(sample->chain_len, LIMIT_KERNEL_FRAMES);
    size_t frames = 0;
    for (size_t i = 0; i < len; i++) {
        bool is_frame = sample->chain[i] < (uint64_t)PERF_CONTEXT_MAX;
        bool returns =
            is_frame && i && sample->chain[i] && sample->chain[i - 1] < (uint64_t)PERF_CONTEXT_MAX;
        recorder->chain[i] = sample->chain[i] - returns;
        frames += is_frame;
    }
    bool cut = len < sample->chain_len || (frames && (int64_t)frames >= recorder->max_stack);
    sample->chain = recorder->chain;
    sample->chain_len = len;
    return cut ? STACK_CUT : STACK_UNCHECKED;
}

static void renew_outline(struct recorder *recorder, const struct thread *thread,
                          enum stack_quality quality)
{
    struct outline outline = {0};
    if (quality == STACK_COMPLETE)
        walker_outline(recorder->walker, &outline);
    if (thread->misleads)
        outline.count = 0;
    capture_set_outline(recorder->capture, (uint32_t)thread->tid, &outline);
}

static void take_sample(struct recorder *recorder, const struct member *member,
                        const struct captured *captured)
{
    const struct perf_event_header *record = captured->record;
    const struct setup *setup = recorder->setup;
    struct sample sample;
    struct thread *thread = NULL;
    if (sample_decode(record, &member->attr.f, &sample) == 0)
        thread = thread_get(&recorder->processes, (pid_t)sample.pid, (pid_t)sample.tid);
    if (!thread) {
        recorder_check(recorder, -ENOMEM);
        return;
    }
    uint16_t cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    enum stack_quality quality = copy_chain(recorder, &sample);
    if (setup->stacks == STACKS_UNWOUND && sample.register_abi) {
        size_t count;
        size_t island_count;
        const struct island *islands = islands_of(captured, &island_count);
        recorder->chain[sample.chain_len++] = (uint64_t)PERF_CONTEXT_USER;
        quality = walk(recorder->walker, thread, &sample, islands, island_count,
                       recorder->chain + sample.chain_len, &count);
        thread->misleads |= island_count && quality != STACK_COMPLETE;
        if (quality != STACK_JOINED || island_count)
            renew_outline(recorder, thread, quality);
        /* Until an exec returns, the registers are those of a program that is gone. */
        thread->in_exec &= cpu_mode == PERF_RECORD_MISC_KERNEL &&
                           !process_find(thread->process, recorder->chain[sample.chain_len]);
        sample.chain_len = thread->in_exec ? sample.chain_len - 1 : sample.chain_len + count;
        quality = thread->in_exec ? STACK_COMPLETE : quality;
    } else if (setup->stacks == STACKS_UNWOUND && quality != STACK_CUT) {
        quality = STACK_COMPLETE; /* a task with no user side, or none any more */
    }
    const uint64_t alone[] = {cpu_mode == PERF_RECORD_MISC_KERNEL ? (uint64_t)PERF_CONTEXT_KERNEL
                                                                  : (uint64_t)PERF_CONTEXT_USER,
                              sample.ip};
    names_note(recorder, thread, sample.chain_len ? sample.chain : alone,
               sample.chain_len ? sample.chain_len : 2);
    if (member->series == setup->switches)
        off_cpu_stack(recorder, thread, &sample, quality);
    else if (sample.tid || !setup->wall) /* an idle CPU is nobody's time */
        recorder_emit(recorder, setup->event_of_series[member->series], &sample, cpu_mode, quality);
}

static void take_switch(struct recorder *recorder, const struct perf_event_header *record)
{
    const struct record_trailer *trailer = trailer_of(record);
    /* A task that is exiting may have lost its ids already. */
    if ((pid_t)trailer->tid <= 0)
        return;
    struct thread *thread =
        thread_get(&recorder->processes, (pid_t)trailer->pid, (pid_t)trailer->tid);
    if (!thread)
        recorder_check(recorder, -ENOMEM);
    else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        off_cpu_leave(recorder, thread, trailer->time,
                      record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    else
        off_cpu_return(recorder, thread, trailer->time);
}

static void take_loss(struct recorder *recorder, uint64_t count)
{
    if (count)
        write_lost(recorder->writer, count, recorder->now);
    recorder->lost += count;
}

/* Whether it is the exit that the kernel reports when it stops following a task at its exec. */
static bool is_false_exit(struct recorder *recorder, const struct sideband *change)
{
    pid_vec *loading = &recorder->loading;
    if (change->is_exec) {
        recorder_check(recorder, vec_push(loading, change->tid));
        return false;
    }
    /* A true exit comes after the mappings of the new program. */
    bool unmapped = false;
    for (size_t i = loading->len; i-- > 0;) {
        if (loading->items[i] == change->tid) {
            loading->items[i] = loading->items[--loading->len];
            unmapped = true;
        }
    }
    return unmapped && change->type == PERF_RECORD_EXIT && !recorder->lost_sideband;
}

static void take_change(struct recorder *recorder, const struct sideband *change)
{
    if (is_false_exit(recorder, change)) {
        if (recorder->setup->selection.plan.target.kind == TARGET_CPUS)
            return; /* a CPU's events go on sampling it */
        const struct thread *thread = thread_get(&recorder->processes, change->pid, change->tid);
        unwatched_note(recorder->notes, thread ? thread->comm : "?");
        recorder->unwatched = true;
    }
    recorder_check(recorder, recorder_apply(recorder, change));
}

static void take_record(struct recorder *recorder, const struct captured *captured)
{
    const struct perf_event_header *record = captured->record;
    const struct member *member = recorder->capture->sources.items[captured->source];
    struct sideband change;
    recorder->now = max_u64(recorder->now, captured->time);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        take_sample(recorder, member, captured);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        take_switch(recorder, record);
        break;
    case PERF_RECORD_LOST: {
        uint64_t count =
            ((const uint64_t *)(const void *)record)[2]; /* after the header and an id */
        if (member->series == recorder->setup->sideband)
            recorder->lost_sideband += count;
        else
            take_loss(recorder, count);
        break;
    }
    case PERF_RECORD_THROTTLE:
        write_throttle(recorder->writer, recorder->now);
        recorder->throttled++;
        break;
    default:
        if (sideband_decode(record, &change) > 0)
            take_change(recorder, &change);
    }
}

static int compare_captured(const void *left, const void *right)
{
    const struct captured *a = *(const struct captured *const *)left;
    const struct captured *b = *(const struct captured *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

/* Each step of a walk waits for the one before, so its cache misses would come one at a time.
 * Inlined by force: GCC takes a function that only prefetches for one that does nothing. */
static inline __attribute__((always_inline)) void prefetch(const struct captured *captured)
{
    enum {
        LINE = 64,
        PREFETCHED = 6144
    };
    const char *bytes = (const char *)captured;
    for (size_t at = 0; at < min_u64(captured->size, PREFETCHED); at += LINE)
        __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + captured->size - 1);
}

/* Takes the waiting records up to that time, in order. */
static void release(struct recorder *recorder, uint64_t until)
{
    vec_sort(&recorder->waiting, compare_captured);
    size_t kept = 0;
    vec_each(captured, &recorder->waiting) {
        if (captured < vec_last(&recorder->waiting))
            prefetch(captured[1]);
        if ((*captured)->time <= until)
            take_record(recorder, *captured);
        else
            recorder->waiting.items[kept++] = *captured;
    }
    recorder->waiting.len = kept;
}

static void take_chunk(struct recorder *recorder, struct chunk *chunk, uint64_t latest)
{
    for (size_t at = 0; at < chunk->len;) {
        struct captured *captured = (void *)(chunk->bytes + at);
        at += captured->size;
        /* So that the batch is sure to be done with in the next round, whatever the clocks say. */
        captured->time = min_u64(captured->time, latest);
        recorder_check(recorder, vec_push(&recorder->waiting, captured));
        /* A file is opened now, not in its turn: its process may be about to end. */
        struct sideband change;
        if (captured->record->type == PERF_RECORD_MMAP2 &&
            sideband_decode(captured->record, &change) > 0 && !open_image(recorder, &change))
            recorder_check(recorder, -ENOMEM);
    }
}

static void take_batch(struct recorder *recorder, struct batch *batch)
{
    for (struct chunk *chunk = batch->first; chunk; chunk = chunk->next)
        take_chunk(recorder, chunk, batch->time);
    if (recorder->held) {
        release(recorder, recorder->held->time);
        recorder->now = max_u64(recorder->now, recorder->held->time);
        capture_give_back(recorder->capture, recorder->held);
    }
    recorder->held = batch;
}

void recorder_work(struct recorder *recorder)
{
    enum {
        MOST_BATCHES = 16,
        MOST_PENDING_BYTES = 1 << 20
    };
    eventfd_t count;
    eventfd_read(recorder->capture->ready, &count);
    /* A bounded turn, so that signals are seen to even when samples come faster than they go. */
    for (int turn = 0; turn < MOST_BATCHES || !recorder->capture->running; turn++) {
        struct batch *batch = capture_take(recorder->capture);
        if (!batch)
            return;
        take_batch(recorder, batch);
        if (recorder->writer->pending.len > MOST_PENDING_BYTES)
            recorder_flush(recorder);
    }
    eventfd_write(recorder->capture->ready, 1);
}

static void take_dropped(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->capture->lock);
    uint64_t dropped = recorder->capture->dropped;
    pthread_mutex_unlock(&recorder->capture->lock);
    take_loss(recorder, dropped - recorder->dropped);
    recorder->dropped = dropped;
}

void recorder_flush(struct recorder *recorder)
{
    take_dropped(recorder);
    bool live = recorder->setup->lifeline;
    off_cpu_flush(recorder, recorder->now, NS_PER_SEC / (live ? 10 : 2));
    names_flush(recorder, false);
    /* A reader holds records back for a round, and a quiet target may not send another for long. */
    struct buf *pending = &recorder->writer->pending;
    if (live && pending->len)
        record_end(pending, record_begin(pending, RECORD_FINISHED_ROUND, 0));
    writer_flush(recorder->writer);
}

void recorder_finish(struct recorder *recorder, uint64_t end)
{
    recorder_work(recorder);
    release(recorder, UINT64_MAX);
    take_dropped(recorder);
    /* The kernel reports a loss only before its next record, so the last one has to be asked for.
     */
    uint64_t lost;
    if (capture_lost(recorder->capture, &lost) && lost + recorder->dropped > recorder->lost) {
        uint64_t rest = lost + recorder->dropped - recorder->lost;
        if (recorder->capture->filled)
            take_loss(recorder, rest);
        else
            notes_add(recorder->notes,
                      "the kernel says that it skipped %" PRIu64
                      " more sample%s, although no ring was ever full",
                      rest, plural(rest));
    }
    recorder_switch(recorder, false, end);
    names_flush(recorder, true);
}
