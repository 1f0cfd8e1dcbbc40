#include "trace/recorder/kept_parts.h"

enum {
    PARTS = 8,
    ROUND_BYTES = 1 << 20,
};

static void part_fini(struct kept_part *part)
{
    buf_fini(&part->opening);
    buf_fini(&part->records);
}

void kept_parts_fini(struct kept_parts *kept)
{
    vec_each(part, &kept->parts)
        part_fini(part);
    vec_fini(&kept->parts);
}

/* With many tasks an opening is large, and small parts would spend most of the time on it. */
static uint64_t part_bytes(const struct kept_parts *kept)
{
    uint64_t wanted = max_u64(kept->most_bytes / PARTS, vec_last(&kept->parts)->opening.len / 4);
    return max_u64(min_u64(wanted, kept->most_bytes / 2), 1);
}

uint64_t kept_parts_room(const struct kept_parts *kept)
{
    return part_bytes(kept) - min_u64(part_bytes(kept), vec_last(&kept->parts)->records.len);
}

/* One whole part stays in any case. */
static void drop_oldest(struct kept_parts *kept, uint64_t room)
{
    uint64_t total = room;
    vec_each(part, &kept->parts)
        total += part->records.len;
    struct kept_part *first = kept->parts.items;
    while (total > kept->most_bytes && kept->parts.len > 2) {
        total -= first->records.len;
        kept->dropped_parts++;
        kept->dropped_samples += first->samples.count;
        part_fini(first);
        memmove(first, first + 1, --kept->parts.len * sizeof *first);
    }
}

void kept_parts_end(struct kept_parts *kept, struct writer *writer)
{
    if (writer->held)
        vec_last(&kept->parts)->samples = writer->samples;
    writer->samples = (struct sample_span){0};
    writer->held = NULL;
}

int kept_parts_begin(struct kept_parts *kept, struct writer *writer, uint64_t time)
{
    kept_parts_end(kept, writer);
    TRY(vec_push(&kept->parts, (struct kept_part){.since = time}));
    writer->held = &vec_last(&kept->parts)->opening;
    writer_flush(writer);
    drop_oldest(kept, part_bytes(kept));
    writer->held = &vec_last(&kept->parts)->records;
    return 0;
}

/* In rounds of a bounded size, since a reader holds two of them in memory. */
static void write_records(const struct buf *records, struct writer *writer)
{
    for (size_t start = 0, end = 0; end < records->len; start = end) {
        while (end < records->len && end - start < ROUND_BYTES)
            end += ((const struct perf_event_header *)(records->data + end))->size;
        buf_add(&writer->pending, records->data + start, end - start);
        writer_flush(writer);
    }
}

void kept_parts_write(struct kept_parts *kept, struct writer *writer)
{
    vec_each(part, &kept->parts) {
        if (writer->failure) /* the records may be incomplete */
            break;
        if (part == kept->parts.items)
            buf_add(&writer->pending, buf_text(&part->opening), part->opening.len);
        sample_span_add(&writer->samples, part->samples);
        write_records(&part->records, writer);
    }
    kept_parts_fini(kept);
    kept->dropped_parts = kept->dropped_samples = 0;
}
