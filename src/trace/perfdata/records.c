#include <sys/mman.h>

#include "trace/perfdata/writer.h"

void put_u32(struct buf *out, uint32_t value)
{
    buf_add(out, (const char *)&value, sizeof value);
}

void put_u64(struct buf *out, uint64_t value)
{
    buf_add(out, (const char *)&value, sizeof value);
}

static void put_text(struct buf *out, const char *text)
{
    size_t len = strlen(text);
    buf_add(out, text, len);
    buf_repeat(out, '\0', 8 - len % 8);
}

size_t record_begin(struct buf *out, uint32_t type, uint16_t misc)
{
    size_t start = out->len;
    struct perf_event_header header = {type, misc, 0};
    buf_add(out, (const char *)&header, sizeof header);
    return start;
}

void record_end(struct buf *out, size_t start)
{
    buf_repeat(out, '\0', -(out->len - start) % 8);
    uint16_t size = (uint16_t)(out->len - start);
    if (!out->failed)
        memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void put_attr(struct buf *out, const struct file_event *event)
{
    union perf_attr attr = event->attr;
    attr.f.size = WRITTEN_ATTR_BYTES;
    buf_add(out, (const char *)attr.words, WRITTEN_ATTR_BYTES);
}

/* Ends a kernel record with the fields that sample_id_all calls for. */
static void end_with_sample_id(struct writer *writer, size_t start, size_t event, struct sample id)
{
    uint64_t fields[8];
    id.id = event_id(event);
    buf_add(&writer->pending, (const char *)fields,
            sample_id_encode(&id, writer->events->attr.f.sample_type, fields));
    record_end(&writer->pending, start);
}

void write_sample(struct writer *writer, size_t event, struct sample *sample, uint16_t cpu_mode,
                  enum stack_quality quality)
{
    sample->id = event_id(event);
    sample_span_add(&writer->samples, (struct sample_span){1, sample->time, sample->time});
    const struct perf_event_attr *attr = &writer->events[event].attr.f;
    sample->rest = &sample->phys_address;
    sample->rest_size = attr->sample_type & PERF_SAMPLE_PHYS_ADDR ? sizeof sample->phys_address : 0;
    uint16_t misc = (uint16_t)(cpu_mode | quality << MISC_QUALITY_SHIFT);
    struct buf *out = &writer->pending;
    size_t start = out->len;
    buf_repeat(out, '\0', sample_encode(sample, attr, misc, NULL));
    if (!out->failed)
        sample_encode(sample, attr, misc, (void *)(out->data + start));
}

static void put_mapping(struct buf *out, const struct sideband *change)
{
    const struct file_identity *file = &change->file;
    put_u64(out, change->start);
    put_u64(out, change->size);
    put_u64(out, change->file_off);
    if (file->build_id_size) {
        put_u32(out, file->build_id_size);
        buf_add(out, (const char *)file->build_id, sizeof file->build_id);
    } else {
        put_u32(out, file->major);
        put_u32(out, file->minor);
        put_u64(out, file->inode);
        put_u64(out, 0);
    }
    put_u32(out, change->is_data ? change->protection : PROT_READ | PROT_EXEC);
    put_u32(out, change->is_data ? change->flags : MAP_PRIVATE);
    put_text(out, file->path);
}

void write_sideband(struct writer *writer, const struct sideband *change, uint64_t time)
{
    struct buf *out = &writer->pending;
    unsigned misc = change->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0;
    if (change->type == PERF_RECORD_MMAP2)
        misc = (change->pid == -1 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
               (change->file.build_id_size ? MISC_HAS_BUILD_ID : 0) |
               (change->is_data ? PERF_RECORD_MISC_MMAP_DATA : 0);
    size_t start = record_begin(out, change->type, (uint16_t)misc);
    put_u32(out, (uint32_t)change->pid);
    if (change->type == PERF_RECORD_FORK || change->type == PERF_RECORD_EXIT) {
        put_u32(out, (uint32_t)change->parent_pid);
        put_u32(out, (uint32_t)change->tid);
        put_u32(out, (uint32_t)change->parent_tid);
        put_u64(out, time);
    } else {
        put_u32(out, (uint32_t)change->tid);
    }
    if (change->type == PERF_RECORD_COMM)
        put_text(out, change->comm);
    if (change->type == PERF_RECORD_MMAP2)
        put_mapping(out, change);
    end_with_sample_id(writer, start, 0,
                       (struct sample){.time = time,
                                       .pid = (uint32_t)change->pid,
                                       .tid = (uint32_t)change->tid,
                                       .cpu = change->cpu});
}

void write_switch(struct writer *writer, uint16_t misc, const struct context_switch *change,
                  struct sample at)
{
    size_t start =
        record_begin(&writer->pending,
                     change->is_cpu_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH, misc);
    if (change->is_cpu_wide) {
        put_u32(&writer->pending, (uint32_t)change->other_pid);
        put_u32(&writer->pending, (uint32_t)change->other_tid);
    }
    end_with_sample_id(writer, start, 0, at);
}

void write_count(struct writer *writer, size_t event, uint64_t count, struct sample at)
{
    size_t start = record_begin(&writer->pending, PERF_RECORD_READ, 0);
    put_u32(&writer->pending, at.pid);
    put_u32(&writer->pending, at.tid);
    put_u64(&writer->pending, count);
    put_u64(&writer->pending, event_id(event));
    end_with_sample_id(writer, start, event, at);
}

void write_lost(struct writer *writer, uint64_t count, uint64_t time)
{
    size_t start = record_begin(&writer->pending, PERF_RECORD_LOST, 0);
    put_u64(&writer->pending, event_id(0));
    put_u64(&writer->pending, count);
    end_with_sample_id(writer, start, 0, (struct sample){.time = time});
}

void write_throttle(struct writer *writer, uint64_t time)
{
    size_t start = record_begin(&writer->pending, PERF_RECORD_THROTTLE, 0);
    put_u64(&writer->pending, time);
    put_u64(&writer->pending, event_id(0));
    put_u64(&writer->pending, event_id(0));
    end_with_sample_id(writer, start, 0, (struct sample){.time = time});
}

static size_t begin_update(struct buf *out, uint64_t kind, size_t event)
{
    size_t start = record_begin(out, RECORD_EVENT_UPDATE, 0);
    put_u64(out, kind);
    put_u64(out, event_id(event));
    return start;
}

void put_section(struct buf *out, uint32_t kind, size_t event, const void *bytes, size_t size)
{
    size_t start = begin_update(out, UPDATE_TALLY, event);
    put_u32(out, kind);
    put_u32(out, SECTION_VERSION);
    buf_add(out, bytes, size);
    record_end(out, start);
}

void write_section(struct writer *writer, uint32_t kind, size_t event, const void *bytes,
                   size_t size)
{
    put_section(&writer->pending, kind, event, bytes, size);
}

void write_descriptions(struct writer *writer)
{
    for (size_t i = 0; i < writer->event_count; i++) {
        size_t start = begin_update(&writer->pending, UPDATE_NAME, i);
        put_text(&writer->pending, writer->events[i].name);
        record_end(&writer->pending, start);
        uint32_t role = writer->events[i].role;
        write_section(writer, SECTION_ROLE, i, &role, sizeof role);
    }
}
