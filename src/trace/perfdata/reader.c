/* A recording's records, one by one. Those that describe or compress others are used up here. */
#include <inttypes.h>
#include <stdio.h>
#include <zstd_errors.h>

#include "base/bounds.h"
#include "trace/perfdata/folder.h"
#include "trace/perfdata/input.h"

static const struct perf_event_header *aligned(struct perfdata_reader *reader, const char *bytes,
                                               size_t size)
{
    return (uintptr_t)bytes % 8 ? memcpy(reader->record, bytes, size) : (const void *)bytes;
}

/* The header of the window's next record; one of the largest size if it is not all there. */
static inline struct perf_event_header header_at(const struct read_window *window)
{
    struct perf_event_header header = {.size = UINT16_MAX};
    if (window_size(window) >= sizeof header)
        memcpy(&header, window->bytes + window->at, sizeof header);
    return header;
}

static int end_early(struct perfdata_reader *reader, const char *what)
{
    if (!reader->damage) {
        snprintf(reader->damage_text, sizeof reader->damage_text, "%s at byte %" PRIu64, what,
                 reader->offset);
        reader->damage = reader->damage_text;
    }
    reader->left = 0;
    reader->compressed.size = reader->compressed.pos = reader->decompressed.at =
        reader->decompressed.len = 0;
    reader->decompressor_has_more = false;
    return 0;
}

static int end_overlong(struct perfdata_reader *reader)
{
    char what[64];
    snprintf(what, sizeof what, "it unpacks to over %d records for each byte", LIMIT_DECOMPRESSED);
    return end_early(reader, what);
}

/*
 * Returns 1 once the window has a whole record, 0 if more input is needed, or -ENOMEM. The
 * compressed records are one stream, in which a record may span two of them.
 */
static int decompress(struct perfdata_reader *reader)
{
    struct read_window *window = &reader->decompressed;
    for (;;) {
        size_t size = header_at(window).size;
        if (size < sizeof(struct perf_event_header))
            return end_early(reader, "a compressed record has no size");
        if (size <= window_size(window))
            return reader->record_budget ? 1 : end_overlong(reader);
        if (reader->compressed.pos == reader->compressed.size && !reader->decompressor_has_more)
            return 0;
        window_compact(window);
        ZSTD_outBuffer out = {window->bytes, READ_WINDOW_BYTES, window->len};
        size_t rc = ZSTD_decompressStream(reader->decompressor, &out, &reader->compressed);
        if (ZSTD_getErrorCode(rc) == ZSTD_error_memory_allocation)
            return -ENOMEM;
        if (ZSTD_isError(rc))
            return end_early(reader, "the compressed data is damaged");
        window->len = out.pos;
        reader->decompressor_has_more = out.pos == out.size;
    }
}

static int take_decompressed(struct perfdata_reader *reader,
                             const struct perf_event_header **record)
{
    struct read_window *window = &reader->decompressed;
    *record = aligned(reader, window->bytes + window->at, header_at(window).size);
    window->at += (*record)->size;
    reader->record_budget--;
    return 1;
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
    size_t size = rc ? header_at(&reader->file).size : sizeof **record;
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
        int rc = reader->decompressor ? decompress(reader) : 0;
        if (rc)
            return rc > 0 ? take_decompressed(reader, record) : error_oom(err);
        if (UNLIKELY(reader->failure))
            return error_shortage(err, reader->failure);
        const struct perf_event_header *found = NULL;
        rc = next_in_file(reader, &found, err);
        if (rc <= 0)
            return rc;
        struct perf_event_header header;
        const char *bytes = (const char *)found;
        memcpy(&header, bytes, sizeof header);
        struct cursor body = {bytes + sizeof header, header.size - sizeof header};
        if (UNLIKELY(reader->gives_all)) {
            /* Skipping a payload moves the window. */
            *record = memcpy(reader->record, bytes, header.size);
            reader->record_offset = reader->offset - header.size;
            rc = take_own(reader, header, body, err);
            return rc < 0 ? rc : 1;
        }
        rc = take_own(reader, header, body, err);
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

/* Whether the window has the file's next record whole. reader_next() reports why it has not. */
static inline bool has_whole_record(struct perfdata_reader *reader)
{
    struct read_window *window = &reader->file;
    if (UNLIKELY(header_at(window).size > window_size(window)) && reader->size &&
        input_fill(reader, sizeof(struct perf_event_header), false, NULL) > 0)
        input_fill(reader, header_at(window).size, false, NULL);
    size_t size = header_at(window).size;
    return size >= sizeof(struct perf_event_header) && size <= window_size(window);
}

int reader_next_plain(struct perfdata_reader *reader, const struct perf_event_header **record)
{
    for (;;) {
        int rc = reader->decompressor ? decompress(reader) : 0;
        TRY(rc);
        if (rc)
            return record_is_plain(header_at(&reader->decompressed).type) &&
                   take_decompressed(reader, record);
        if (!reader->left || !has_whole_record(reader))
            return 0;
        struct perf_event_header header = header_at(&reader->file);
        const char *bytes = reader->file.bytes + reader->file.at;
        if (LIKELY(record_is_plain(header.type))) {
            input_consume(reader, header.size);
            *record = aligned(reader, bytes, header.size);
            return 1;
        }
        if (header.type != RECORD_COMPRESSED && header.type != RECORD_COMPRESSED2)
            return 0;
        input_consume(reader, header.size);
        struct cursor body = {bytes + sizeof header, header.size - sizeof header};
        TRY(begin_decompressing(reader, header.type, body, NULL));
    }
}
