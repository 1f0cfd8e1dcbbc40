/* A recording's records, one by one. Those that describe or compress others are used up here. */
#include <inttypes.h>
#include <zstd_errors.h>

#include "base/bounds.h"
#include "trace/perfdata/folder.h"
#include "trace/perfdata/input.h"

static const struct perf_event_header *aligned(struct perfdata_reader *reader, const char *bytes,
                                               size_t size)
{
    return (uintptr_t)bytes % 8 ? memcpy(reader->record, bytes, size) : (const void *)bytes;
}

static size_t size_at(const struct read_window *window)
{
    struct perf_event_header header;
    memcpy(&header, window->bytes + window->at, sizeof header);
    return header.size;
}

static int end_early(struct perfdata_reader *reader, const char *what)
{
    if (!reader->damage)
        reader->damage = arena_printf(&reader->arena, "%s at byte %" PRIu64, what, reader->offset);
    reader->left = 0;
    reader->compressed.size = reader->compressed.pos = reader->decompressed.at =
        reader->decompressed.len = 0;
    reader->decompressor_has_more = false;
    return 0;
}

/* The compressed records are one stream, in which a record may span two of them. */
static bool next_decompressed(struct perfdata_reader *reader,
                              const struct perf_event_header **record)
{
    struct read_window *window = &reader->decompressed;
    for (;;) {
        size_t size = window_size(window) >= sizeof **record ? size_at(window) : SIZE_MAX;
        if (size < sizeof **record)
            return end_early(reader, "a compressed record has no size");
        if (size <= window_size(window)) {
            if (!reader->record_budget--)
                return end_early(reader, arena_printf(&reader->arena,
                                                      "it unpacks to over %d records for each byte",
                                                      LIMIT_DECOMPRESSED));
            *record = aligned(reader, window->bytes + window->at, size);
            window->at += size;
            return true;
        }
        if (reader->compressed.pos == reader->compressed.size && !reader->decompressor_has_more)
            return false;
        window_compact(window);
        ZSTD_outBuffer out = {window->bytes, READ_WINDOW_BYTES, window->len};
        size_t rc = ZSTD_decompressStream(reader->decompressor, &out, &reader->compressed);
        if (ZSTD_getErrorCode(rc) == ZSTD_error_memory_allocation)
            reader->failure = ENOMEM;
        if (ZSTD_isError(rc))
            return end_early(reader, "the compressed data is damaged");
        window->len = out.pos;
        reader->decompressor_has_more = out.pos == out.size;
    }
}

static int next_in_file(struct perfdata_reader *reader, const struct perf_event_header **record,
                        struct tally_error *err)
{
    if (!reader->left)
        return reader->lacks_end ? end_early(reader, "its descriptions are cut off") : 0;
    int rc = input_fill(reader, sizeof **record, !reader->is_live, err);
    TRY(rc);
    if (!rc && reader->left == UINT64_MAX && !window_size(&reader->file))
        return 0;
    size_t size = rc ? size_at(&reader->file) : sizeof **record;
    if (size < sizeof **record)
        return end_early(reader, "a record has no size");
    rc = input_fill(reader, size, !reader->is_live, err);
    if (rc <= 0)
        return rc < 0 ? rc : end_early(reader, "it is cut short");
    *record = (const void *)(reader->file.bytes + reader->file.at);
    input_consume(reader, size);
    return 1;
}

static int begin_decompressing(struct perfdata_reader *reader, uint32_t type, struct cursor body,
                               struct tally_error *err)
{
    uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;
    if (!reader->decompressor) {
        reader->decompressor = ZSTD_createDStream();
        reader->decompressed.bytes = malloc(READ_WINDOW_BYTES);
        reader->record_budget = LIMIT_DECOMPRESSED_BASE;
    }
    reader->compressed = (ZSTD_inBuffer){body.at, min_u64(size, body.left), 0};
    reader->record_budget += reader->compressed.size * LIMIT_DECOMPRESSED;
    return reader->decompressor && reader->decompressed.bytes ? 0 : error_oom(err);
}

/* Only the first of a kind is kept, since callers hold on to it. */
static int take_feature(struct perfdata_reader *reader, struct cursor body, struct tally_error *err)
{
    uint64_t bit = cursor_u64(&body);
    if (bit >= FEATURES || reader_feature(reader, (unsigned)bit).left)
        return 0;
    buf_add(&reader->features[bit].bytes, body.at, body.left);
    if (bit == FEATURE_EVENT_NAMES)
        reader_name_events(reader);
    return reader->features[bit].bytes.failed ? error_oom(err) : 0;
}

/* What follows a record, outside its size. */
static int take_payload(struct perfdata_reader *reader, uint64_t size,
                        struct feature_bytes *feature, struct tally_error *err)
{
    bool keep = feature && !feature->bytes.len && size <= LIMIT_SECTION;
    int rc = input_skip(reader, size, keep ? &feature->bytes : NULL, err);
    return rc < 0 ? rc : rc ? 0 : end_early(reader, "it is cut short");
}

/* Returns 1 if the record is for the caller, 0 if it was the reader's own. */
static int take_own(struct perfdata_reader *reader, struct perf_event_header header,
                    struct cursor body, struct tally_error *err)
{
    uint32_t attr_size = 0;
    switch (header.type) {
    case RECORD_ATTR:
        if (body.left >= PERF_ATTR_SIZE_VER0)
            memcpy(&attr_size, body.at + offsetof(struct perf_event_attr, size), sizeof attr_size);
        attr_size = attr_size ? attr_size : PERF_ATTR_SIZE_VER0;
        if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > body.left)
            return end_early(reader, "an event's description is damaged");
        return reader_add_event(reader, body.at, attr_size,
                                (struct cursor){body.at + attr_size, body.left - attr_size}, err);
    case RECORD_FEATURE:
        return take_feature(reader, body, err);
    case RECORD_TRACING_DATA:
        return take_payload(reader, cursor_u32(&body), &reader->features[FEATURE_TRACING_DATA],
                            err);
    case RECORD_AUXTRACE:
        reader->has_trace = true;
        return take_payload(reader, cursor_u64(&body), NULL, err);
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        return begin_decompressing(reader, header.type, body, err);
    default:
        return 1;
    }
}

static inline int next_record(struct perfdata_reader *reader,
                              const struct perf_event_header **record, struct tally_error *err)
{
    for (;;) {
        if (reader->decompressor && next_decompressed(reader, record))
            return 1;
        if (UNLIKELY(reader->failure))
            return error_shortage(err, reader->failure);
        const struct perf_event_header *found = NULL;
        int rc = next_in_file(reader, &found, err);
        if (rc <= 0)
            return rc;
        struct perf_event_header header;
        const char *bytes = (const char *)found;
        memcpy(&header, bytes, sizeof header);
        rc = take_own(reader, header,
                      (struct cursor){bytes + sizeof header, header.size - sizeof header}, err);
        if (rc) {
            *record = aligned(reader, bytes, header.size);
            return rc;
        }
    }
}

static void take_section(struct perfdata_reader *reader, struct cursor body)
{
    struct section_header section;
    if (!section_open(&body, &section))
        return;
    reader->dialect = (struct dialect){true, true, true, true};
    if (section.kind != SECTION_BEGIN && section.kind != SECTION_END)
        return;
    reader->awaits_end = section.kind == SECTION_BEGIN;
    int cause = section.version == SECTION_VERSION ? (int)cursor_u32(&body) : 0;
    if (cause && !reader->damage)
        reader->damage = arena_printf(
            &reader->arena, "its recorder %s (%s)",
            reader->awaits_end ? "could not write the rest" : "had to stop early", strerror(cause));
}

int reader_next(struct perfdata_reader *reader, const struct perf_event_header **record,
                struct tally_error *err)
{
    int rc = next_record(reader, record, err);
    if (rc > 0 && UNLIKELY((*record)->type == RECORD_EVENT_UPDATE))
        take_section(reader, record_body(*record));
    if (LIKELY(rc))
        return rc;
    if (reader->awaits_end && !reader->damage)
        reader->damage = "its end is missing, as when its recorder is killed or still running, or "
                         "a pipe closes early";
    return reader->folder ? folder_next(reader, record, err) : 0;
}
