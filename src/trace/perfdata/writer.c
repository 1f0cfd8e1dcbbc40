#include "trace/perfdata/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "sys/outname.h"
#include "sys/output.h"

enum {
    COMPRESSOR_INPUT_BYTES = 32768 /* so that even incompressible data fits one record */
};

static int take_stdout(struct writer *writer, struct tally_error *err)
{
    if (isatty(STDOUT_FILENO))
        return error_set_hint(err, EINVAL,
                              "pipe it on, as in 'tally record -o - ls | tally report -i -'",
                              "a recording is not for a terminal");
    /* The workload's own output would spoil the stream, so that goes to stderr. */
    writer->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (writer->fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_stdout(err, errno);
    writer->is_pipe = true;
    return 0;
}

int writer_open(struct writer *writer, const char *pattern, struct tally_error *err)
{
    *writer = (struct writer){.fd = -1};
    TRY(outname_expand(pattern, &writer->path, err));
    if (writer->path.failed)
        return error_oom(err);
    const char *path = buf_text(&writer->path);
    if (streq(path, "-") || streq(path, "/dev/stdout"))
        return take_stdout(writer, err);
    struct output old;
    TRY(output_find(&old, path, err));
    writer->is_pipe = old.exists && !S_ISREG(old.info.st_mode);
    if (writer->is_pipe) {
        writer->fd = output_open(&old, 0);
        return writer->fd < 0 ? output_failure(path, writer->fd, err) : 0;
    }
    /* A link is written through, not replaced. */
    buf_clear(&writer->path);
    buf_puts(&writer->path, old.target.text);
    return writer->path.failed ? error_oom(err) : 0;
}

int writer_create(struct writer *writer, struct tally_error *err)
{
    if (writer->is_pipe || writer->fd >= 0)
        return 0;
    buf_printf(&writer->temporary, "%s.XXXXXX", buf_text(&writer->path));
    if (writer->temporary.failed)
        return error_oom(err);
    writer->fd = mkostemp(writer->temporary.data, O_CLOEXEC); /* 0600 */
    if (writer->fd >= 0)
        return 0;
    buf_clear(&writer->temporary);
    return output_failure(buf_text(&writer->path), -errno, err);
}

int writer_open_fd(struct writer *writer, int fd, const char *name, struct tally_error *err)
{
    *writer = (struct writer){fcntl(fd, F_DUPFD_CLOEXEC, 3)};
    if (writer->fd < 0)
        return output_failure(name, -errno, err);
    buf_puts(&writer->path, name);
    return writer->path.failed ? error_oom(err) : 0;
}

void writer_open_stream(struct writer *writer, struct record_stream *stream)
{
    *writer = (struct writer){-1, stream, .is_pipe = true};
}

static int write_next(const struct writer *writer, const struct buf *bytes)
{
    if (!writer->stream)
        return buf_write(bytes, writer->fd);
    if (!bytes->failed)
        buf_add(&writer->stream->bytes, buf_text(bytes), bytes->len);
    return bytes->failed || writer->stream->bytes.failed ? -ENOMEM : 0;
}

static int write_at(const struct writer *writer, const struct buf *bytes, uint64_t offset)
{
    return lseek(writer->fd, (off_t)offset, SEEK_SET) < 0 ? -errno : buf_write(bytes, writer->fd);
}

static int write_header(struct writer *writer, bool with_features)
{
    struct file_header *header = &writer->header;
    header->features[0] = 0;
    for (size_t bit = 0; bit < FEATURES_WRITTEN && with_features; bit++)
        header->features[0] |= (uint64_t)(writer->features[bit].len > 0) << bit;
    return write_at(writer, &(struct buf){(char *)header, sizeof *header}, 0);
}

static int write_features(struct writer *writer)
{
    GUARD(buf_fini) struct buf out = {0};
    uint64_t start = writer->header.data.offset + writer->header.data.size;
    uint64_t offset = start;
    array_each(feature, writer->features)
        offset += feature->len ? sizeof(struct file_section) : 0;
    array_each(feature, writer->features) {
        if (!feature->len)
            continue;
        put_u64(&out, offset);
        put_u64(&out, feature->len);
        offset += feature->len;
    }
    array_each(feature, writer->features)
        buf_add(&out, buf_text(feature), feature->len);
    TRY(write_at(writer, &out, start));
    writer->bytes = offset;
    return write_header(writer, true);
}

/* It is never compressed, so that a failure can be noted in it without taking more room. */
static void put_begin(struct writer *writer, struct buf *out)
{
    uint64_t no_cause = 0;
    put_section(out, SECTION_BEGIN, 0, &no_cause, sizeof no_cause);
    /* Standard output may be a file, too. */
    off_t start = writer->stream ? -1 : lseek(writer->fd, 0, SEEK_CUR);
    if (start >= 0 && !(fcntl(writer->fd, F_GETFL) & O_APPEND))
        writer->cause_at = start + (off_t)(out->len - sizeof no_cause);
}

static void put_file_start(struct writer *writer, struct buf *out)
{
    struct file_header *header = &writer->header;
    size_t count = writer->event_count;
    *header = (struct file_header){PERF_MAGIC, sizeof *header,
                                   WRITTEN_ATTR_BYTES + sizeof(struct file_section)};
    header->attrs =
        (struct file_section){sizeof *header + count * sizeof(uint64_t), count * header->attr_size};
    header->data.offset = header->attrs.offset + header->attrs.size;
    buf_add(out, (const char *)header, sizeof *header);
    for (size_t i = 0; i < count; i++)
        put_u64(out, event_id(i));
    for (size_t i = 0; i < count; i++) {
        put_attr(out, &writer->events[i]);
        put_u64(out, sizeof *header + i * sizeof(uint64_t));
        put_u64(out, sizeof(uint64_t));
    }
    put_begin(writer, out);
    header->data.size = out->len - header->data.offset;
}

static void put_pipe_start(struct writer *writer, struct buf *out)
{
    put_u64(out, PERF_MAGIC);
    put_u64(out, PIPE_HEADER_BYTES);
    for (size_t i = 0; i < writer->event_count; i++) {
        size_t start = record_begin(out, RECORD_ATTR, 0);
        put_attr(out, &writer->events[i]);
        put_u64(out, event_id(i));
        record_end(out, start);
    }
    put_begin(writer, out);
    for (size_t bit = FEATURE_TRACING_DATA + 1; bit < FEATURES_WRITTEN; bit++) {
        if (!writer->features[bit].len)
            continue;
        size_t start = record_begin(out, RECORD_FEATURE, 0);
        put_u64(out, bit);
        buf_add(out, writer->features[bit].data, writer->features[bit].len);
        record_end(out, start);
    }
    const struct buf *tracing = &writer->features[FEATURE_TRACING_DATA];
    if (!tracing->len)
        return;
    size_t start = record_begin(out, RECORD_TRACING_DATA, 0);
    put_u32(out, (uint32_t)(tracing->len + -tracing->len % 8));
    record_end(out, start);
    buf_add(out, tracing->data, tracing->len);
    buf_repeat(out, '\0', -tracing->len % 8);
}

static int failure_of(const struct writer *writer, struct tally_error *err)
{
    if (writer->failure == ENOMEM)
        return error_oom(err);
    return writer->failure ? output_failure(buf_text(&writer->path), -writer->failure, err) : 0;
}

static void begin_file(struct writer *writer)
{
    GUARD(buf_fini) struct buf start = {0};
    if (writer->is_pipe)
        put_pipe_start(writer, &start);
    else
        put_file_start(writer, &start);
    writer->failure = -write_next(writer, &start);
    writer->bytes = start.len;
    write_descriptions(writer);
    writer_flush(writer);
}

int writer_begin(struct writer *writer, const struct file_event *events, size_t count, int level,
                 char *const *command_line, int tracefs, struct tally_error *err)
{
    writer->events = events;
    writer->event_count = count;
    writer->level = level;
    writer->part = 1;
    writer->compressor = level ? ZSTD_createCStream() : NULL;
    if (level && (!writer->compressor || ZSTD_isError(ZSTD_initCStream(writer->compressor, level))))
        return error_oom(err);
    TRY(error_if_shortage(err, features_build(writer, command_line, tracefs)));
    begin_file(writer);
    return failure_of(writer, err);
}

int writer_commit(struct writer *writer, struct tally_error *err)
{
    if (!writer->temporary.len)
        return 0;
    const char *path = buf_text(&writer->path);
    struct path old;
    errno = ENAMETOOLONG;
    bool ok = *path_printf(&old, "%s.old", path) &&
              (rename(path, old.text) == 0 || errno == ENOENT) &&
              rename(buf_text(&writer->temporary), path) == 0;
    if (!ok)
        error_write(err, errno, "cannot replace %.200s (%s), so the recording is in %.200s", path,
                    strerror(errno), buf_text(&writer->temporary));
    if (!ok) {
        buf_clear(&writer->path);
        buf_puts(&writer->path, buf_text(&writer->temporary));
    }
    buf_clear(&writer->temporary);
    return ok ? 0 : -EIO;
}

/* All the records are one zstd stream, cut into pieces that each end at a flush. */
static void pack(struct writer *writer)
{
    for (size_t done = 0; done < writer->pending.len;) {
        char room[UINT16_MAX - sizeof(struct perf_event_header)];
        ZSTD_inBuffer in = {writer->pending.data + done,
                            min_u64(writer->pending.len - done, COMPRESSOR_INPUT_BYTES), 0};
        ZSTD_outBuffer out = {room, sizeof room, 0};
        writer->compressed.failed |=
            ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush) != 0;
        struct perf_event_header header = {RECORD_COMPRESSED, 0,
                                           (uint16_t)(sizeof header + out.pos)};
        buf_add(&writer->compressed, (const char *)&header, sizeof header);
        buf_add(&writer->compressed, room, out.pos);
        done += in.size;
    }
    writer->compressed.failed |= writer->pending.failed;
    writer->plain_bytes += writer->pending.len;
    writer->packed_bytes += writer->compressed.len;
}

static int append(struct writer *writer, const struct buf *records)
{
    if (writer->is_pipe) {
        writer->bytes += records->len;
        return write_next(writer, records);
    }
    /* The new records go where the feature sections are. */
    struct file_section *data = &writer->header.data;
    TRY(write_header(writer, false));
    uint64_t before = data->size;
    data->size += records->len;
    features_set_times(writer, writer->samples);
    int rc = write_at(writer, records, data->offset + before) ?: write_features(writer);
    if (rc == 0)
        return 0;
    /* The features go back to where they had room, before any of that room is given up. */
    data->size = before;
    if (write_features(writer) == 0)
        TEMP_FAILURE_RETRY(ftruncate(writer->fd, (off_t)writer->bytes));
    return rc;
}

/* If this fails too, readers still see that the end is missing. */
static void store_cause(const struct writer *writer)
{
    uint32_t cause = (uint32_t)writer->failure;
    if (cause && writer->cause_at)
        TEMP_FAILURE_RETRY(pwrite(writer->fd, &cause, sizeof cause, writer->cause_at));
}

void writer_flush(struct writer *writer)
{
    struct buf *records = writer->compressor ? &writer->compressed : &writer->pending;
    writer->flushed_bytes += writer->pending.len;
    if (writer->held) {
        buf_add(writer->held, buf_text(&writer->pending), writer->pending.len);
        if (writer->held->failed || writer->pending.failed)
            writer->failure = writer->failure ?: ENOMEM;
        store_cause(writer);
    } else if (!writer->failure && (writer->pending.len || writer->pending.failed)) {
        writer->flushes++;
        if (writer->compressor)
            pack(writer);
        record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
        writer->failure = -append(writer, records);
        store_cause(writer);
    }
    buf_clear(&writer->pending);
    buf_clear(&writer->compressed);
}

void writer_end(struct writer *writer, int cause)
{
    write_section(writer, SECTION_END, 0, &(uint32_t){(uint32_t)cause}, sizeof(uint32_t));
    writer_flush(writer);
}

void writer_rename(struct writer *writer, const char *path)
{
    if (writer->failure)
        return;
    const char *name = buf_text(&writer->path);
    struct stat own, named;
    struct path link;
    int rc = fstat(writer->fd, &own) ?: lstat(name, &named);
    if (rc == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino)
        rc = rename(name, path);
    else if (rc == 0 || errno == ENOENT) /* another recorder has taken the name, or the user has */
        rc = linkat(AT_FDCWD, path_printf(&link, "/proc/self/fd/%d", writer->fd), AT_FDCWD, path,
                    AT_SYMLINK_FOLLOW);
    writer->failure = rc < 0 ? errno : 0;
}

void writer_reopen(struct writer *writer)
{
    if (writer->failure)
        return;
    writer->cause_at = 0;
    writer->samples = (struct sample_span){0};
    int rc = close(writer->fd) < 0 ? -errno : 0;
    writer->fd = -1;
    rc = rc ?: features_set_clock(writer) ?: writer_create(writer, NULL);
    if (rc == 0 && writer->compressor)
        ZSTD_CCtx_reset(writer->compressor, ZSTD_reset_session_only);
    if (rc == 0)
        begin_file(writer);
    writer->failure = -rc ?: writer->failure ?: -writer_commit(writer, NULL);
}

int writer_close(struct writer *writer, struct tally_error *err)
{
    if (writer->temporary.len)
        unlink(buf_text(&writer->temporary));
    if (writer->fd >= 0 && close(writer->fd) < 0 && !writer->failure)
        writer->failure = errno;
    int rc = failure_of(writer, err);
    ZSTD_freeCStream(writer->compressor);
    array_each(feature, writer->features)
        buf_fini(feature);
    buf_fini(&writer->path);
    buf_fini(&writer->temporary);
    buf_fini(&writer->pending);
    buf_fini(&writer->compressed);
    return rc;
}
