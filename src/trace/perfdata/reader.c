#include "trace/perfdata/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd_errors.h>

#include "base/bounds.h"
#include "base/cursor.h"
#include "trace/perfdata/folder.h"

enum {
    WINDOW_BYTES = 1 << 18, /* small enough to stay in the CPU's cache */
    FIRST_ATTR_BYTES = 64,
};

void reader_close(struct perfdata_reader *reader)
{
    folder_free(reader->folder);
    fd_close(&reader->fd);
    free(reader->file.bytes);
    free(reader->decompressed.bytes);
    free(reader->record);
    for (size_t bit = 0; reader->features && bit < FEATURES; bit++)
        buf_fini(&reader->features[bit].bytes);
    free(reader->features);
    ZSTD_freeDStream(reader->decompressor);
    vec_fini(&reader->events);
    map_fini(&reader->by_id);
    arena_fini(&reader->arena);
}

static size_t window_size(const struct read_window *window)
{
    return window->len - window->at;
}

static void window_compact(struct read_window *window)
{
    memmove(window->bytes, window->bytes + window->at, window_size(window));
    window->len -= window->at;
    window->at = 0;
}

/* As read(), from whichever kind of input this is. */
static ssize_t read_input(struct perfdata_reader *reader, char *to, size_t room)
{
    struct record_stream *stream = reader->stream;
    if (!stream)
        return TEMP_FAILURE_RETRY(reader->size ? pread(reader->fd, to, room, (off_t)reader->read_at)
                                               : read(reader->fd, to, room));
    size_t size = min_u64(room, stream->bytes.len - stream->taken);
    memcpy(to, buf_text(&stream->bytes) + stream->taken, size);
    stream->taken += size;
    if (stream->taken == stream->bytes.len) {
        buf_clear(&stream->bytes);
        stream->taken = 0;
    }
    errno = EAGAIN;
    return size || stream->ended ? (ssize_t)size : -1;
}

static int refill(struct perfdata_reader *reader, size_t wanted, bool wait, struct tally_error *err)
{
    struct read_window *window = &reader->file;
    window_compact(window);
    while (window_size(window) < wanted) {
        ssize_t got = read_input(reader, window->bytes + window->len, WINDOW_BYTES - window->len);
        if (got < 0 && errno == EAGAIN && !wait)
            return -EAGAIN;
        if (got < 0 && errno == EAGAIN && !reader->stream) {
            poll(&(struct pollfd){reader->fd, POLLIN}, 1, -1);
            continue;
        }
        if (got < 0)
            return error_set(err, errno, "cannot read %.200s: %s", reader->name, strerror(errno));
        if (!got)
            return 0;
        window->len += (size_t)got;
        reader->read_at += (size_t)got;
    }
    return 1;
}

/* Returns 1 once that many bytes are there, 0 if the input ends first, or an error. */
static inline int fill(struct perfdata_reader *reader, size_t wanted, bool wait,
                       struct tally_error *err)
{
    return LIKELY(window_size(&reader->file) >= wanted) ? 1 : refill(reader, wanted, wait, err);
}

static void consume(struct perfdata_reader *reader, size_t size)
{
    reader->file.at += size;
    reader->offset += size;
    if (reader->left != UINT64_MAX)
        reader->left -= min_u64(size, reader->left);
}

/* Skips bytes, adding them to `keep` unless that is NULL. Returns as fill() does. */
static int skip_bytes(struct perfdata_reader *reader, uint64_t size, struct buf *keep,
                      struct tally_error *err)
{
    while (size) {
        int rc = fill(reader, 1, true, err);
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

static int damaged(const struct perfdata_reader *reader, const char *what, struct tally_error *err)
{
    if (reader->failure)
        return error_shortage(err, reader->failure);
    return error_set(err, EBADMSG, "%.200s is damaged: %s", reader->name, what);
}

static int add_event(struct perfdata_reader *reader, const void *attr, size_t attr_size,
                     struct cursor ids, struct tally_error *err)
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

/* False if the section is not all in the file, or with reader->failure if it cannot be read. */
static bool read_section(struct perfdata_reader *reader, struct file_section section,
                         struct buf *out)
{
    if (section.offset > reader->size || section.size > reader->size - section.offset ||
        section.size > LIMIT_SECTION)
        return false;
    buf_clear(out);
    buf_repeat(out, '\0', section.size);
    for (size_t done = 0; done < out->len && !out->failed;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(reader->fd, out->data + done, out->len - done, (off_t)(section.offset + done)));
        if (got < 0)
            error_keep_file_failure(&reader->failure, errno);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    if (out->failed)
        reader->failure = ENOMEM;
    return !out->failed;
}

struct cursor reader_feature(struct perfdata_reader *reader, unsigned bit)
{
    struct feature_bytes *feature = &reader->features[bit];
    if (feature->section.size && !read_section(reader, feature->section, &feature->bytes))
        buf_clear(&feature->bytes);
    feature->section.size = 0;
    return (struct cursor){buf_text(&feature->bytes), feature->bytes.len, false};
}

/* After the data there is an entry for each bit that the header has set. */
static void find_features(struct perfdata_reader *reader, const struct file_header *header)
{
    GUARD(buf_fini) struct buf entry = {0};
    struct file_section at = {header->data.offset + header->data.size, sizeof at};
    for (unsigned bit = 0; bit < FEATURES; bit++) {
        if (!(header->features[bit / 64] >> bit % 64 & 1))
            continue;
        struct file_section *section = &reader->features[bit].section;
        bool found = read_section(reader, at, &entry);
        if (found)
            memcpy(section, entry.data, sizeof *section);
        reader->lacks_end |= !found || section->offset + section->size > reader->size;
        at.offset += at.size;
    }
}

static int read_events(struct perfdata_reader *reader, const struct file_header *header,
                       struct tally_error *err)
{
    GUARD(buf_fini) struct buf attrs = {0};
    GUARD(buf_fini) struct buf ids = {0};
    if (!read_section(reader, header->attrs, &attrs))
        return damaged(reader, "it ends before its first record", err);
    uint64_t id_bytes = 0;
    for (struct cursor cursor = {attrs.data, attrs.len}; cursor.left >= header->attr_size;) {
        size_t size = header->attr_size - sizeof(struct file_section);
        const void *attr = cursor_take(&cursor, size);
        struct file_section section;
        cursor_copy(&cursor, &section, sizeof section);
        if (!read_section(reader, section, &ids))
            buf_clear(&ids);
        if ((id_bytes += ids.len) > min_u64(reader->size, LIMIT_SECTION))
            return damaged(reader, "its events have too many ids", err);
        TRY(add_event(reader, attr, size, (struct cursor){ids.data, ids.len}, err));
    }
    return 0;
}

/* A file keeps its descriptions at its end, so one that comes through a pipe is copied first. */
static int copy_to_temporary_file(struct perfdata_reader *reader, struct tally_error *err)
{
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    GUARD(fd_close) int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        fd = memfd_create("perf.data", MFD_CLOEXEC);
    uint64_t size = 0;
    for (int more; (more = fill(reader, 1, true, err)); reader->file.at = reader->file.len = 0) {
        TRY(more);
        int rc =
            fd < 0 ? -errno : buf_write(&(struct buf){reader->file.bytes, reader->file.len}, fd);
        if (rc < 0)
            return error_set_hint(err, -rc, "name the file with -i, or set TMPDIR",
                                  "cannot keep a copy of %.200s in %.200s: %s", reader->name,
                                  folder, strerror(-rc));
        size += reader->file.len;
    }
    if (dup3(fd, reader->fd, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot read %.200s: %s", reader->name, strerror(errno));
    reader->size = size;
    return 0;
}

static int read_preamble(struct perfdata_reader *reader, struct tally_error *err)
{
    if (!reader->size)
        TRY(copy_to_temporary_file(reader, err));
    struct file_header header = {0};
    GUARD(buf_fini) struct buf bytes = {0};
    if (!read_section(reader, (struct file_section){0, sizeof header}, &bytes))
        return damaged(reader, "it ends inside its header", err);
    memcpy(&header, bytes.data, sizeof header);
    if (header.data.offset < offsetof(struct file_header, features) ||
        header.attr_size < FIRST_ATTR_BYTES + sizeof(struct file_section))
        return damaged(reader, "its header makes no sense", err);
    if (header.data.offset > reader->size)
        return damaged(reader, "it ends before its first record", err);
    TRY(read_events(reader, &header, err));
    reader->file.at = reader->file.len = 0;
    reader->offset = reader->read_at = header.data.offset;
    if (!header.data.size) {
        reader->damage = "its recorder never finished it";
        return 0;
    }
    reader->left = min_u64(header.data.size, UINT64_MAX - 1);
    find_features(reader, &header);
    reader_name_events(reader);
    return 0;
}

static int open_input(struct perfdata_reader *reader, const char *path, int fd,
                      struct tally_error *err)
{
    bool is_stdin = streq(path, "-");
    *reader =
        (struct perfdata_reader){.name = is_stdin ? "standard input" : path, .left = UINT64_MAX};
    reader->fd = fd || is_stdin ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) < 0) {
        int rc = error_set(err, errno, "cannot read %.200s: %s", reader->name, strerror(errno));
        if (rc == -ENOENT)
            error_hint(err, "make a recording with 'tally record COMMAND', or name one with -i");
        if (rc == -EACCES)
            error_hint(err, "a recording is private to the user who made it; read it as that user, "
                            "or have it given to you with chown");
        return rc;
    }
    if (S_ISDIR(status.st_mode))
        TRY(folder_open_head(reader, &status, err));
    if (S_ISREG(status.st_mode) && lseek(reader->fd, 0, SEEK_CUR) == 0)
        reader->size = (uint64_t)status.st_size;
    return 0;
}

static int allocate(struct perfdata_reader *reader, struct tally_error *err)
{
    reader->file.bytes = malloc(WINDOW_BYTES);
    reader->record = malloc(UINT16_MAX + 1);
    reader->features = calloc(FEATURES, sizeof *reader->features);
    return reader->file.bytes && reader->record && reader->features ? 0 : error_oom(err);
}

static int read_header(struct perfdata_reader *reader, struct tally_error *err)
{
    TRY(allocate(reader, err));
    uint64_t start[2] = {0};
    int rc = fill(reader, sizeof start, true, err);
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

int reader_open(struct perfdata_reader *reader, const char *path, int fd, struct tally_error *err)
{
    TRY(open_input(reader, path, fd, err));
    TRY(read_header(reader, err));
    TRY(folder_open(reader, path, err));
    return reader->failure ? error_shortage(err, reader->failure) : 0;
}

int reader_open_part(struct perfdata_reader *reader, const char *name, int fd, uint64_t size,
                     struct tally_error *err)
{
    *reader = (struct perfdata_reader){fd, .name = name, .left = UINT64_MAX, .size = size};
    return allocate(reader, err);
}

int reader_open_stream(struct perfdata_reader *reader, const char *name,
                       struct record_stream *stream, struct tally_error *err)
{
    *reader =
        (struct perfdata_reader){-1, stream, .name = name, .left = UINT64_MAX, .is_live = true};
    return read_header(reader, err);
}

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
        ZSTD_outBuffer out = {window->bytes, WINDOW_BYTES, window->len};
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
    int rc = fill(reader, sizeof **record, !reader->is_live, err);
    TRY(rc);
    if (!rc && reader->left == UINT64_MAX && !window_size(&reader->file))
        return 0;
    size_t size = rc ? size_at(&reader->file) : sizeof **record;
    if (size < sizeof **record)
        return end_early(reader, "a record has no size");
    rc = fill(reader, size, !reader->is_live, err);
    if (rc <= 0)
        return rc < 0 ? rc : end_early(reader, "it is cut short");
    *record = (const void *)(reader->file.bytes + reader->file.at);
    consume(reader, size);
    return 1;
}

static int begin_decompressing(struct perfdata_reader *reader, uint32_t type, struct cursor body,
                               struct tally_error *err)
{
    uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;
    if (!reader->decompressor) {
        reader->decompressor = ZSTD_createDStream();
        reader->decompressed.bytes = malloc(WINDOW_BYTES);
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
    int rc = skip_bytes(reader, size, keep ? &feature->bytes : NULL, err);
    return rc < 0 ? rc : rc ? 0 : end_early(reader, "it is cut short");
}

/* Returns 1 if the record is for the caller, 0 if it was the reader's own. */
static int take_own(struct perfdata_reader *reader, struct perf_event_header header,
                    struct cursor body, struct tally_error *err)
{
    uint32_t attr_size = 0;
    switch (header.type) {
    case RECORD_ATTR:
        if (body.left >= FIRST_ATTR_BYTES)
            memcpy(&attr_size, body.at + offsetof(struct perf_event_attr, size), sizeof attr_size);
        attr_size = attr_size ? attr_size : FIRST_ATTR_BYTES;
        if (attr_size < FIRST_ATTR_BYTES || attr_size > body.left)
            return end_early(reader, "an event's description is damaged");
        return add_event(reader, body.at, attr_size,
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
