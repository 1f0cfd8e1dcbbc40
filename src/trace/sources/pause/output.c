#include "trace/sources/pause/output.h"

#include "sys/clock.h"
#include "trace/perfdata/writer.h"

#define BATCH_NS (25 * NS_PER_MS)

enum {
    BATCH_BYTES = 1 << 20
};

void output_init(struct pause_output *output, struct sample_source *source,
                 const struct setup *setup, const struct member *clock)
{
    output->source = source;
    output->attr = clock->attr.f;
    output->attr.sample_type |= PERF_SAMPLE_PERIOD;
    output->on_cpu = (struct record_origin){&output->attr, clock->series};
    output->off_cpu = (struct record_origin){&output->attr, setup->switches};
    output->sideband = (struct record_origin){&output->attr, setup->sideband};
}

void output_fini(struct pause_output *output)
{
    buf_fini(&output->record);
}

static int open_batch(struct pause_output *output)
{
    return output->builder.batch || batch_begin(&output->builder, &output->source->queue) ? 0
                                                                                          : -ENOMEM;
}

static void put_name(struct buf *out, const char *name)
{
    size_t len = strlen(name);
    buf_add(out, name, len);
    buf_repeat(out, '\0', 8 - len % 8);
}

static void put_change(struct buf *out, const struct sideband *change)
{
    bool is_task = change->type == PERF_RECORD_FORK || change->type == PERF_RECORD_EXIT;
    put_u32(out, (uint32_t)change->pid);
    if (is_task)
        put_u32(out, (uint32_t)change->parent_pid);
    put_u32(out, (uint32_t)change->tid);
    if (is_task) {
        put_u32(out, (uint32_t)change->parent_tid);
    } else if (change->type == PERF_RECORD_COMM) {
        put_name(out, change->comm);
    } else {
        put_u64(out, change->start);
        put_u64(out, change->size);
        put_u64(out, change->file_off);
        put_u32(out, change->file.major);
        put_u32(out, change->file.minor);
        put_u64(out, change->file.inode);
        put_u64(out, change->inode_generation);
        put_u32(out, change->protection);
        put_u32(out, change->flags);
        put_name(out, change->file.path);
    }
}

int output_sideband(struct pause_output *output, const struct sideband *change)
{
    TRY(open_batch(output));
    struct buf *out = &output->record;
    buf_clear(out);
    size_t start =
        record_begin(out, change->type, change->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    put_change(out, change);
    struct sample id = {.time = source_clock(output->source),
                        .pid = (uint32_t)change->pid,
                        .tid = (uint32_t)change->tid};
    char fields[6 * sizeof(uint64_t)];
    buf_add(out, fields, sample_id_encode(&id, output->attr.sample_type, fields));
    record_end(out, start);
    if (out->failed)
        return -ENOMEM;
    batch_add(&output->builder, &output->sideband, (const void *)out->data);
    return 0;
}

int output_sample(struct pause_output *output, const struct record_origin *origin,
                  struct sample *sample, uint16_t misc)
{
    TRY(open_batch(output));
    sample->time = source_clock(output->source);
    batch_add_sample(&output->builder, origin, sample, PERF_RECORD_MISC_USER | misc);
    return 0;
}

/* An empty batch goes out too, since records wait for the batch after their own. */
int output_flush(struct pause_output *output, bool is_last)
{
    struct batch_builder *builder = &output->builder;
    uint64_t now = source_clock(output->source);
    bool is_urgent = builder->batch && (builder->maps_code || builder->batch->len > BATCH_BYTES);
    uint64_t life = queue_hurries(&output->source->queue) ? HURRIED_MS * NS_PER_MS : BATCH_NS;
    if (!is_last && !is_urgent && now < output->batch_since + life)
        return 0;
    TRY(open_batch(output));
    batch_end(builder, now);
    builder->batch = NULL;
    output->batch_since = now;
    return 0;
}
