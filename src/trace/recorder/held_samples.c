#include "trace/recorder/held_samples.h"

#include "base/cursor.h"
#include "sys/probe.h"

enum {
    OUTER_WORDS = 256
};

/*
 * The low bits of the words above a replaced return address. After longjmp or an exception, a call
 * from elsewhere can return with the same registers, but its callers' addresses are not among
 * these.
 */
struct outer_words {
    unsigned word_size, count;
    uint16_t low[OUTER_WORDS];
};

struct held_sample {
    uint32_t event;
    uint16_t cpu_mode;
    struct sample sample; /* of its pointers only `raw` is set */
    void *raw;
    struct stack_frame *frames;
    struct call_stack stack;
    struct outer_words outer;
};

/* A later sample waits for the same call or for a deeper one. */
struct held_thread {
    const struct thread *thread;
    VEC(struct held_sample) samples;
};

static size_t bytes_of(const struct held_sample *one)
{
    return sizeof *one + one->sample.raw_size + one->stack.count * sizeof *one->frames;
}

static void discard(struct held_samples *held, struct held_sample *one)
{
    held->bytes -= bytes_of(one);
    free(one->raw);
    free(one->frames);
}

void held_samples_fini(struct held_samples *held)
{
    vec_each(state, &held->threads) {
        vec_each(one, &state->samples)
            discard(held, one);
        vec_fini(&state->samples);
    }
    vec_fini(&held->threads);
}

/* Writes the samples from `first` on, apart from those that wait for a call above `sp`. */
static int write_up_to(struct held_samples *held, struct held_thread *state, size_t first,
                       uint64_t sp)
{
    int rc = 0;
    size_t kept = first;
    for (size_t i = first; i < state->samples.len; i++) {
        struct held_sample *one = &state->samples.items[i];
        if (one->stack.awaits_return && one->stack.awaited.sp > sp) {
            state->samples.items[kept++] = *one;
            continue;
        }
        rc = rc
                 ?: record_sink_sample(held->sink, one->event, state->thread, &one->sample,
                                       one->cpu_mode, one->stack);
        discard(held, one);
    }
    state->samples.len = kept;
    return rc;
}

int held_samples_release(struct held_samples *held, pid_t tid)
{
    for (size_t i = 0; held->bytes && i < held->threads.len; i++) {
        struct held_thread *state = &held->threads.items[i];
        if (state->samples.len && (tid == EVERY_THREAD || state->thread->tid == tid))
            TRY(write_up_to(held, state, 0, UINT64_MAX));
    }
    return 0;
}

static void keep_words(struct outer_words *words, const struct sample *sample, uint64_t from)
{
    struct cursor stack = {sample->stack, sample->stack_size};
    cursor_take(&stack, from - return_state_of(sample).sp);
    words->word_size = sample->register_abi == PERF_SAMPLE_REGS_ABI_64 ? 8 : 4;
    for (words->count = 0; words->count < OUTER_WORDS; words->count++) {
        uint64_t word = words->word_size == 8 ? cursor_u64(&stack) : cursor_u32(&stack);
        if (stack.failed)
            break;
        words->low[words->count] = (uint16_t)word;
    }
}

/* Whether each frame that lies within the words held the address of its caller. */
static bool had_callers(const struct outer_words *words, struct call_stack outer)
{
    for (size_t i = 1, at = 0; i < outer.count; i++) {
        uint64_t end = (outer.frames[i].sp - outer.frames->sp) / words->word_size;
        if (end > words->count || end <= at)
            break;
        bool is_found = false;
        /* A frame's address is just below its return address, unless no call made it. */
        for (; at < end; at++)
            is_found |= (uint16_t)(words->low[at] - outer.frames[i].addr) <= 1;
        if (!is_found)
            return false;
    }
    return true;
}

/* Continues its stack with the frames of that sample, and takes on how they end. */
static int extend(struct held_samples *held, struct held_sample *one, const struct sample *sample,
                  struct call_stack outer)
{
    size_t count = one->stack.count;
    struct stack_frame *frames = reallocarray(one->frames, count + outer.count, sizeof *frames);
    if (!frames)
        return -ENOMEM;
    memcpy(frames + count, outer.frames, outer.count * sizeof *frames);
    held->bytes += outer.count * sizeof *frames;
    one->stack = outer;
    one->stack.frames = one->frames = frames;
    one->stack.count += count;
    if (outer.awaits_return)
        keep_words(&one->outer, sample, outer.awaited.sp);
    return 0;
}

static int take_return(struct held_samples *held, struct held_thread *state,
                       const struct sample *sample, struct call_stack outer)
{
    /* After a lost sample, this may be the return of a later call from elsewhere. */
    uint64_t dropped = queue_losses(held->queue).dropped;
    if (dropped != held->dropped) {
        held->dropped = dropped;
        return held_samples_release(held, EVERY_THREAD);
    }
    for (; outer.count && outer.frames->kind == FRAME_KERNEL; outer.count--)
        outer.frames++;
    struct return_state now = return_state_of(sample);
    size_t first = state->samples.len;
    while (first && state->samples.items[first - 1].stack.awaited.sp <= now.sp) {
        struct held_sample *one = &state->samples.items[--first];
        size_t count = one->stack.count;
        if (one->stack.awaited.sp != now.sp || one->stack.awaited.preserved != now.preserved ||
            !outer.count || count + outer.count > LIMIT_FRAMES || !had_callers(&one->outer, outer))
            continue;
        TRY(extend(held, one, sample, outer));
        one->frames[count].addr--; /* from the return address into the call */
    }
    return write_up_to(held, state, first, now.sp);
}

static int hold(struct held_samples *held, const struct thread *thread, struct held_sample one,
                const struct sample *sample, struct call_stack stack)
{
    struct held_thread *state = vec_reach(&held->threads, thread->index);
    TRY(state ? vec_push(&state->samples, one) : -ENOMEM);
    state->thread = thread;
    struct held_sample *kept = vec_last(&state->samples);
    held->bytes += bytes_of(kept);
    kept->sample.raw = kept->raw = one.sample.raw_size ? malloc(one.sample.raw_size) : NULL;
    if ((one.sample.raw_size && !kept->raw) || extend(held, kept, sample, stack) < 0) {
        discard(held, &state->samples.items[--state->samples.len]);
        return -ENOMEM;
    }
    if (kept->raw)
        memcpy(kept->raw, one.sample.raw, one.sample.raw_size);
    return held->bytes > LIMIT_HELD_SAMPLES ? held_samples_release(held, EVERY_THREAD) : 0;
}

static bool samples_every_return(const struct setup *setup, uint32_t series)
{
    const struct probe *probe = setup->selection.plan.series.items[series].part->probe;
    uint32_t event = setup->event_of_series[series];
    if (event == NO_EVENT || !probe || !probe->on_return || probe->in_kernel)
        return false;
    const struct perf_event_attr *attr = &setup->events.items[event].attr.f;
    return !attr->freq && attr->sample_period == 1;
}

static bool has_return_probe(const struct setup *setup)
{
    for (uint32_t series = 0; series < setup->selection.plan.series.len; series++)
        if (setup->event_of_series[series] != NO_EVENT && samples_every_return(setup, series))
            return true;
    return false;
}

int held_samples_take(struct held_samples *held, const struct thread *thread,
                      const struct queued_record *queued, struct sample *sample,
                      struct call_stack stack)
{
    uint32_t series = queued->origin->series;
    uint32_t event = held->setup->event_of_series[series];
    uint16_t cpu_mode = queued->record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (UNLIKELY(held->bytes) && thread->index < held->threads.len && sample->register_abi &&
        samples_every_return(held->setup, series))
        TRY(take_return(held, &held->threads.items[thread->index], sample, stack));
    if (LIKELY(!stack.awaits_return) || thread->exited || !has_return_probe(held->setup))
        return record_sink_sample(held->sink, event, thread, sample, cpu_mode, stack);
    struct held_sample one = {event, cpu_mode, *sample};
    one.sample.registers = one.sample.chain = NULL;
    one.sample.stack = NULL;
    one.sample.branch_count = 0;
    return hold(held, thread, one, sample, stack);
}
