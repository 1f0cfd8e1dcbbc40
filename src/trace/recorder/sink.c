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
    runtime_functions_fini(&sink->functions);
    free(sink->chain);
}

void record_sink_sideband(struct record_sink *sink, const struct sideband *change)
{
    struct symbol_store *symbols = &sink->symbols;
    write_sideband(sink->writer, change, sink->now);
    symbols->failure = symbols->failure ?: jit_store_take(&symbols->jit, change, sink->now);
}

void record_sink_follow_runtime(struct record_sink *sink, enum runtime_id runtime, pid_t pid)
{
    struct symbol_store *symbols = &sink->symbols;
    const uint32_t payload[] = {runtime, (uint32_t)pid};
    write_section(sink->writer, SECTION_RUNTIME_PROCESS, 0, payload, sizeof payload);
    symbols->failure = symbols->failure ?: jit_store_excuse(&symbols->jit, pid);
}

static int write_new_functions(struct record_sink *sink)
{
    enum {
        SECTION_BYTES = 32768
    };
    GUARD(buf_fini) struct buf out = {0};
    size_t count = sink->functions.list.len;
    while (sink->functions_written < count) {
        const struct runtime_function *function =
            &sink->functions.list.items[sink->functions_written++];
        put_u32(&out, (uint32_t)sink->functions_written);
        put_u32(&out, function->runtime);
        put_u32(&out, function->first_line);
        put_u32(&out, function->author);
        buf_add(&out, function->name, strlen(function->name) + 1);
        buf_add(&out, function->source, strlen(function->source) + 1);
        if (out.failed)
            return -ENOMEM;
        if (out.len > SECTION_BYTES || sink->functions_written == count) {
            write_section(sink->writer, SECTION_RUNTIME_FUNCTIONS, 0, out.data, out.len);
            buf_clear(&out);
        }
    }
    return 0;
}

int record_sink_restate_functions(struct record_sink *sink)
{
    sink->functions_written = 0;
    return write_new_functions(sink);
}

/* A runtime's frame needs no symbol, and neither does the generated code that executes it. */
static inline bool is_named_by_runtime(const struct process *process,
                                       const struct stack_frame *frame, bool has_callee)
{
    if (UNLIKELY(is_runtime_address(frame->addr)))
        return true;
    if (LIKELY(!has_callee || !is_runtime_address(frame[-1].addr)))
        return false;
    const struct mapping *mapping = process_find(process, frame->addr);
    return mapping && mapping->image->kind == IMAGE_JIT;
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

static int add_branch_symbols(struct record_sink *sink, const struct thread *thread,
                              const struct sample *sample)
{
    for (size_t i = 0; i < 2 * sample->branch_count; i++) {
        uint64_t addr = sample->branches[i / 2 * BRANCH_WORDS + i % 2];
        enum frame_kind kind = address_is_kernel(addr) ? FRAME_KERNEL : FRAME_USER;
        TRY(add_symbol(sink, thread, &(struct stack_frame){addr, .kind = kind}));
    }
    return 0;
}

/* A record's size has 16 bits, so the outer frames of a very deep stack may have to go. */
static enum stack_quality fit_record(struct sample *sample, const struct perf_event_attr *attr,
                                     enum stack_quality quality)
{
    sample->rest_size = attr->sample_type & PERF_SAMPLE_PHYS_ADDR ? sizeof sample->phys_address : 0;
    size_t size = sample_encode(sample, attr, 0, NULL);
    if (size <= UINT16_MAX)
        return quality;
    sample->chain_len -=
        min_u64((size - UINT16_MAX + 7) / sizeof *sample->chain, sample->chain_len);
    return STACK_CUT;
}

/* Leaves the frames that the event asks for. */
static struct call_stack limit_stack(const struct perf_event_attr *attr, struct call_stack stack)
{
    if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
        return (struct call_stack){0};
    while (attr->exclude_callchain_user && stack.count &&
           stack.frames[stack.count - 1].kind != FRAME_KERNEL)
        stack.count--;
    if (attr->exclude_callchain_user)
        stack.quality = STACK_UNCHECKED;
    if (attr->sample_max_stack && stack.count > attr->sample_max_stack)
        stack = (struct call_stack){stack.frames, attr->sample_max_stack, STACK_CUT};
    return stack;
}

int record_sink_sample(struct record_sink *sink, uint32_t event, const struct thread *thread,
                       struct sample *sample, uint16_t cpu_mode, struct call_stack stack)
{
    const struct perf_event_attr *attr = &sink->writer->events[event].attr.f;
    stack = limit_stack(attr, stack);
    size_t len = 0;
    for (const struct stack_frame *frame = stack.frames;
         frame && frame < stack.frames + stack.count; frame++) {
        if (!len || frame->kind != frame[-1].kind)
            sink->chain[len++] =
                (uint64_t)(frame->kind == FRAME_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
        sink->chain[len++] = frame->addr;
        if (!is_named_by_runtime(thread->process, frame, frame > stack.frames))
            TRY(add_symbol(sink, thread, frame));
    }
    if (UNLIKELY(sink->functions_written < sink->functions.list.len) && !sink->writer->held)
        TRY(write_new_functions(sink));
    if (!stack.count ||
        UNLIKELY(attr->exclude_callchain_kernel && cpu_mode == PERF_RECORD_MISC_KERNEL))
        TRY(add_symbol(sink, thread,
                       &(struct stack_frame){sample->ip, .kind = cpu_mode == PERF_RECORD_MISC_KERNEL
                                                                     ? FRAME_KERNEL
                                                                     : FRAME_USER}));
    if (UNLIKELY(sample->branch_count))
        TRY(add_branch_symbols(sink, thread, sample));
    if (UNLIKELY(sample->address))
        TRY(symbol_store_add_variable(&sink->symbols, thread->process, sample->address));
    if (UNLIKELY(sink->symbols.jit.sampled && sink->now >= sink->symbols.jit.poll_due))
        TRY(jit_store_poll(&sink->symbols.jit, sink->now));
    sample->chain = sink->chain;
    sample->chain_len = len;
    if (UNLIKELY(len * sizeof *sink->chain + sample->raw_size > UINT16_MAX / 2))
        stack.quality = fit_record(sample, attr, stack.quality);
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
    if (sink->functions.over_limit)
        notes_add(sink->symbols.notes,
                  "some interpreted or compiled functions have no frames: tally keeps %d of them, "
                  "with names and paths of %d bytes each and %d MiB in all",
                  LIMIT_RUNTIME_FUNCTIONS, LIMIT_RUNTIME_TEXT, LIMIT_RUNTIME_TEXTS >> 20);
    int rc = symbol_store_flush(&sink->symbols, sink->now, is_last);
    /* The caller flushes the last round, after adding the closing notes. */
    if (!is_last)
        writer_flush(sink->writer);
    return rc;
}
