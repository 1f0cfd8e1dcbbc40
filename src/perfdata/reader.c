#include "perfdata/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/cursor.h"

enum {
    WINDOW_BYTES = 1 << 20,
    LONGEST_PREAMBLE = 64 << 20, /* the attrs and ids before the data */
    FIRST_ATTR_BYTES = 64,
};

void reader_close(struct reader *reader)
{
    fd_close(&reader->fd);
    free(reader->file.bytes);
    free(reader->unpacked.bytes);
    free(reader->record);
    ZSTD_freeDStream(reader->unpacker);
    vec_fini(&reader->events);
    map_fini(&reader->by_id);
    arena_fini(&reader->arena);
}

static size_t window_size(const struct window *window)
{
    return window->len - window->at;
}

static void window_compact(struct window *window)
{
    memmove(window->bytes, window->bytes + window->at, window_size(window));
    window->len -= window->at;
    window->at = 0;
}

/* Returns 1 once that many bytes are there, 0 if the input ends first, or an error. */
static int fill(struct reader *reader, size_t wanted, struct tally_error *err)
{
    struct window *window = &reader->file;
    if (window_size(window) < wanted)
        window_compact(window);
    while (window_size(window) < wanted) {
        ssize_t got = TEMP_FAILURE_RETRY(
            read(reader->fd, window->bytes + window->len, WINDOW_BYTES - window->len));
        if (got < 0)
            return error_set(err, errno, "cannot read %.200s: %s", reader->name, strerror(errno));
        if (!got)
            return 0;
        window->len += (size_t)got;
    }
    return 1;
}

static void consume(struct reader *reader, size_t size)
{
    reader->file.at += size;
    reader->offset += size;
    if (reader->left != UINT64_MAX)
        reader->left -= min_u64(size, reader->left);
}

/* Passes over bytes, adding them to `keep` unless that is NULL. Returns as fill() does. */
static int pass(struct reader *reader, uint64_t size, struct buf *keep, struct tally_error *err)
{
    while (size) {
        int rc = fill(reader, 1, err);
        if (rc <= 0)
            return rc;
        size_t part = min_u64(size, window_size(&reader->file));
        if (keep)
            buf_add(keep, reader->file.bytes + reader->file.at, part);
        consume(reader, part);
        size -= part;
    }
    return keep && keep->failed ? error_oom(err) : 1;
}

static int damaged(const struct reader *reader, const char *what, struct tally_error *err)
{
    return error_set(err, EBADMSG, "%.200s is damaged: %s", reader->name, what);
}

static int add_event(struct reader *reader, const void *attr, size_t attr_size, struct cursor ids,
                     struct tally_error *err)
{
    struct file_event event = {.attr.words = {0}};
    memcpy(event.attr.words, attr, min_u64(attr_size, sizeof event.attr.words));
    if (reader->events.len >= LIMIT_EVENTS)
        return damaged(reader, "it has too many events", err);
    if (vec_push(&reader->events, event) < 0)
        return error_oom(err);
    while (ids.left >= sizeof(uint64_t))
        if (map_put(&reader->by_id, cursor_u64(&ids), (uint32_t)reader->events.len - 1) < 0)
            return error_oom(err);
    return 0;
}

static struct cursor part_of(const struct buf *preamble, struct file_section section)
{
    struct cursor cursor = {preamble->data, preamble->len, false};
    cursor_take(&cursor, section.offset);
    const char *start = cursor_take(&cursor, section.size);
    return (struct cursor){start, cursor.failed ? 0 : section.size, cursor.failed};
}

static int read_preamble(struct reader *reader, struct tally_error *err)
{
    struct file_header header;
    int rc = fill(reader, sizeof header, err);
    if (rc <= 0)
        return rc < 0 ? rc : damaged(reader, "it ends inside its header", err);
    memcpy(&header, reader->file.bytes, sizeof header);
    if (header.data.offset < sizeof header || header.data.offset > LONGEST_PREAMBLE ||
        header.attr_size < FIRST_ATTR_BYTES + sizeof(struct file_section))
        return damaged(reader, "its header makes no sense", err);
    GUARD(buf_fini) struct buf preamble = {0};
    rc = pass(reader, header.data.offset, &preamble, err);
    if (rc <= 0)
        return rc < 0 ? rc : damaged(reader, "it ends before its first record", err);
    struct cursor attrs = part_of(&preamble, header.attrs);
    if (attrs.failed)
        return damaged(reader, "its events are not described before its records", err);
    while (attrs.left >= header.attr_size) {
        size_t size = header.attr_size - sizeof(struct file_section);
        const void *attr = cursor_take(&attrs, size);
        struct file_section ids;
        cursor_copy(&attrs, &ids, sizeof ids);
        TRY(add_event(reader, attr, size, part_of(&preamble, ids), err));
    }
    if (header.data.size)
        reader->left = header.data.size;
    else
        reader->damage = "its recorder never finished it";
    return 0;
}

int reader_open(struct reader *reader, const char *path, struct tally_error *err)
{
    bool is_stdin = streq(path, "-");
    *reader = (struct reader){.name = is_stdin ? "standard input" : path, .left = UINT64_MAX};
    reader->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (reader->fd < 0) {
        int rc = error_set(err, errno, "cannot read %.200s: %s", reader->name, strerror(errno));
        if (rc == -ENOENT)
            error_hint(err, "make a recording with 'tally record COMMAND', or name one with -i");
        return rc;
    }
    reader->file.bytes = malloc(WINDOW_BYTES);
    reader->record = malloc(UINT16_MAX + 1);
    if (!reader->file.bytes || !reader->record)
        return error_oom(err);
    uint64_t start[2] = {0};
    int rc = fill(reader, sizeof start, err);
    TRY(rc);
    memcpy(start, reader->file.bytes, min_u64(reader->file.len, sizeof start));
    if (start[0] == __builtin_bswap64(PERF_MAGIC))
        return error_set(err, ENOTSUP,
                         "%.200s is from a big-endian machine, which tally cannot read",
                         reader->name);
    if (!rc || start[0] != PERF_MAGIC)
        return error_set(err, EBADMSG, "%.200s is %s", reader->name,
                         reader->file.len ? "not a perf.data file" : "empty");
    if (start[1] != PIPE_HEADER_BYTES)
        return read_preamble(reader, err);
    consume(reader, sizeof start);
    return 0;
}

static const struct perf_event_header *aligned(struct reader *reader, const char *bytes,
                                               size_t size)
{
    return (uintptr_t)bytes % 8 ? memcpy(reader->record, bytes, size) : (const void *)bytes;
}

static size_t size_at(const struct window *window)
{
    struct perf_event_header header;
    memcpy(&header, window->bytes + window->at, sizeof header);
    return header.size;
}

static int end_early(struct reader *reader, const char *what)
{
    if (!reader->damage)
        reader->damage = arena_printf(&reader->arena, "%s at byte %" PRIu64, what, reader->offset);
    reader->left = 0;
    reader->packed.size = reader->packed.pos = reader->unpacked.at = reader->unpacked.len = 0;
    reader->unpacker_full = false;
    return 0;
}

/* The compressed records are one stream, in which a record may span two of them. */
static bool next_unpacked(struct reader *reader, const struct perf_event_header **record)
{
    struct window *window = &reader->unpacked;
    for (;;) {
        size_t size = window_size(window) >= sizeof **record ? size_at(window) : SIZE_MAX;
        if (size < sizeof **record)
            return end_early(reader, "a compressed record has no size");
        if (size <= window_size(window)) {
            *record = aligned(reader, window->bytes + window->at, size);
            window->at += size;
            return true;
        }
        if (reader->packed.pos == reader->packed.size && !reader->unpacker_full)
            return false;
        window_compact(window);
        ZSTD_outBuffer out = {window->bytes, WINDOW_BYTES, window->len};
        if (ZSTD_isError(ZSTD_decompressStream(reader->unpacker, &out, &reader->packed)))
            return end_early(reader, "the compressed data is damaged");
        window->len = out.pos;
        reader->unpacker_full = out.pos == out.size;
    }
}

static int next_in_file(struct reader *reader, const struct perf_event_header **record,
                        struct tally_error *err)
{
    if (!reader->left)
        return 0;
    int rc = fill(reader, sizeof **record, err);
    TRY(rc);
    if (!rc && reader->left == UINT64_MAX && !window_size(&reader->file))
        return 0;
    size_t size = rc ? size_at(&reader->file) : sizeof **record;
    if (size < sizeof **record)
        return end_early(reader, "a record has no size");
    rc = fill(reader, size, err);
    if (rc <= 0)
        return rc < 0 ? rc : end_early(reader, "it is cut short");
    *record = (const void *)(reader->file.bytes + reader->file.at);
    consume(reader, size);
    return 1;
}

static int begin_unpacking(struct reader *reader, uint32_t type, struct cursor body,
                           struct tally_error *err)
{
    uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;
    if (!reader->unpacker) {
        reader->unpacker = ZSTD_createDStream();
        reader->unpacked.bytes = malloc(WINDOW_BYTES);
    }
    reader->packed = (ZSTD_inBuffer){body.at, min_u64(size, body.left), 0};
    return reader->unpacker && reader->unpacked.bytes ? 0 : error_oom(err);
}

/* Returns 1 if the record is for the caller, 0 if it was the reader's own. */
static int take_own(struct reader *reader, struct perf_event_header header, struct cursor body,
                    struct tally_error *err)
{
    uint32_t attr_size = 0;
    switch (header.type) {
    case RECORD_ATTR:
        if (body.left >= FIRST_ATTR_BYTES)
            memcpy(&attr_size, body.at + offsetof(struct perf_event_attr, size), sizeof attr_size);
        if (attr_size < FIRST_ATTR_BYTES || attr_size > body.left)
            return end_early(reader, "an event's description is damaged");
        return add_event(reader, body.at, attr_size,
                         (struct cursor){body.at + attr_size, body.left - attr_size}, err);
    case RECORD_TRACING_DATA:
    case RECORD_AUXTRACE: { /* their payloads follow them, outside their sizes */
        int rc =
            pass(reader, header.type == RECORD_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body),
                 NULL, err);
        return rc < 0 ? rc : rc ? 0 : end_early(reader, "it is cut short");
    }
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED2:
        return begin_unpacking(reader, header.type, body, err);
    default:
        return 1;
    }
}

int reader_next(struct reader *reader, const struct perf_event_header **record,
                struct tally_error *err)
{
    for (;;) {
        if (reader->unpacker && next_unpacked(reader, record))
            return 1;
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

struct file_event *reader_event_by_id(const struct reader *reader, uint64_t id)
{
    uint32_t index = reader->events.len == 1 ? 0 : map_get(&reader->by_id, id);
    return index == MAP_NONE ? NULL : &reader->events.items[index];
}

struct file_event *reader_event_of(const struct reader *reader,
                                   const struct perf_event_header *sample)
{
    if (!reader->events.len)
        return NULL;
    /* Every event has the id in the same place: first, or after these four fields. */
    uint64_t type = reader->events.items->attr.f.sample_type;
    uint64_t before =
        type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    struct cursor cursor = {(const char *)(sample + 1), sample->size - sizeof *sample, false};
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        cursor_take(&cursor, (size_t)__builtin_popcountll(before) * sizeof(uint64_t));
    return reader_event_by_id(reader, cursor_u64(&cursor));
}
