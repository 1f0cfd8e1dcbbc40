/* Opens a recording, and reads what lies outside its records: the header, events and features. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "trace/perfdata/folder.h"
#include "trace/perfdata/input.h"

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

static int damaged(const struct perfdata_reader *reader, const char *what, struct tally_error *err)
{
    if (reader->failure)
        return error_shortage(err, reader->failure);
    return error_set(err, EBADMSG, "%.200s is damaged: %s", reader->name, what);
}

int reader_add_event(struct perfdata_reader *reader, const void *attr, size_t attr_size,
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
        TRY(reader_add_event(reader, attr, size, (struct cursor){ids.data, ids.len}, err));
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
    for (int more; (more = input_fill(reader, 1, true, err));
         reader->file.at = reader->file.len = 0) {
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
        header.attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section))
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
    /* A copy of what came through a pipe has no link. */
    reader->written_at = reader->size && status.st_nlink ? status.st_mtime : 0;
    return 0;
}

static int allocate(struct perfdata_reader *reader, struct tally_error *err)
{
    reader->file.bytes = malloc(READ_WINDOW_BYTES);
    reader->record = malloc(UINT16_MAX + 1);
    reader->features = calloc(FEATURES, sizeof *reader->features);
    return reader->file.bytes && reader->record && reader->features ? 0 : error_oom(err);
}

static int read_header(struct perfdata_reader *reader, struct tally_error *err)
{
    TRY(allocate(reader, err));
    uint64_t start[2] = {0};
    int rc = input_fill(reader, sizeof start, true, err);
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
    input_consume(reader, sizeof start);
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
