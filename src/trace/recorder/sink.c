#include "trace/recorder/sink.h"

#include "trace/sources/existing.h"

int record_sink_init(struct record_sink *sink, struct writer *writer, struct recorded_tasks *tasks,
                     struct notes *notes)
{
    *sink = (struct record_sink){writer};
    /* At worst each of the kernel's frames has a marker, and one more comes before the user's. */
    sink->chain = calloc(2 * LIMIT_KERNEL_FRAMES + 1 + LIMIT_FRAMES, sizeof *sink->chain);
    return sink->chain ? symbol_store_init(&sink->symbols, writer, tasks, notes) : -ENOMEM;
}

void record_sink_fini(struct record_sink *sink)
{
    symbol_store_fini(&sink->symbols);
    free(sink->chain);
}

void record_sink_sideband(struct record_sink *sink, const struct sideband *change)
{
    struct symbol_store *symbols = &sink->symbols;
    write_sideband(sink->writer, change, sink->now);
    symbols->failure = symbols->failure ?: jit_store_take(&symbols->jit, change, sink->now);
}

static int write_kernel_mapping(void *sink, const struct sideband *change)
{
    const struct record_sink *own = sink;
    write_sideband(own->writer, change, own->now);
    return 0;
}

static inline int add_symbol(struct record_sink *sink, const struct thread *thread,
                             const struct stack_frame *frame)
{
    if (UNLIKELY(!sink->kernel_announced && frame->kind == FRAME_KERNEL)) {
        sink->kernel_announced = true;
        TRY(existing_kernel(write_kernel_mapping, sink));
    }
    return symbol_store_add(&sink->symbols, thread->process, frame);
}

/* A record's size has 16 bits, so the outer frames of a very deep stack may have to go. */
static enum stack_quality fit_record(struct sample *sample, const struct perf_event_attr *attr,
                                     enum stack_quality quality)
{
    sample->rest_size = 0;
    size_t size = sample_encode(sample, attr, 0, NULL);
    if (size <= UINT16_MAX)
        return quality;
    sample->chain_len -=
        min_u64((size - UINT16_MAX + 7) / sizeof *sample->chain, sample->chain_len);
    return STACK_CUT;
}

int record_sink_sample(struct record_sink *sink, uint32_t event, const struct thread *thread,
                       struct sample *sample, uint16_t cpu_mode, struct call_stack stack)
{
    size_t len = 0;
    for (const struct stack_frame *frame = stack.frames;
         frame && frame < stack.frames + stack.count; frame++) {
        if (!len || frame->kind != frame[-1].kind)
            sink->chain[len++] =
                (uint64_t)(frame->kind == FRAME_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
        sink->chain[len++] = frame->addr;
        TRY(add_symbol(sink, thread, frame));
    }
    if (!stack.count)
        TRY(add_symbol(sink, thread,
                       &(struct stack_frame){sample->ip, .kind = cpu_mode == PERF_RECORD_MISC_KERNEL
                                                                     ? FRAME_KERNEL
                                                                     : FRAME_USER}));
    if (UNLIKELY(sink->symbols.jit.sampled && sink->now >= sink->symbols.jit.poll_due))
        TRY(jit_store_poll(&sink->symbols.jit, sink->now));
    sample->chain = sink->chain;
    sample->chain_len = len;
    if (UNLIKELY(len * sizeof *sink->chain + sample->raw_size > UINT16_MAX / 2))
        stack.quality = fit_record(sample, &sink->writer->events[event].attr.f, stack.quality);
    write_sample(sink->writer, event, sample, cpu_mode, stack.quality);
    sink->samples++;
    sink->first_period += event ? 0 : sample->period;
    sink->stacks[stack.quality]++;
    return 0;
}

void record_sink_loss(struct record_sink *sink, uint64_t count)
{
    if (count)
        write_lost(sink->writer, count, sink->now);
    sink->lost += count;
}

void record_sink_throttle(struct record_sink *sink)
{
    write_throttle(sink->writer, sink->now);
    sink->throttled++;
}

int record_sink_flush(struct record_sink *sink, bool is_last)
{
    int rc = symbol_store_flush(&sink->symbols, sink->now, is_last);
    /* The caller flushes the last round, after adding the closing notes. */
    if (!is_last)
        writer_flush(sink->writer);
    return rc;
}
