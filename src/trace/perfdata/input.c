#include "trace/perfdata/input.h"

#include <poll.h>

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

int input_refill(struct perfdata_reader *reader, size_t wanted, bool wait, struct tally_error *err)
{
    struct read_window *window = &reader->file;
    window_compact(window);
    while (window_size(window) < wanted) {
        ssize_t got =
            read_input(reader, window->bytes + window->len, READ_WINDOW_BYTES - window->len);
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

int input_skip(struct perfdata_reader *reader, uint64_t size, struct buf *keep,
               struct tally_error *err)
{
    while (size) {
        int rc = input_fill(reader, 1, true, err);
        if (rc <= 0)
            return rc;
        size_t part = min_u64(size, window_size(&reader->file));
        if (keep)
            buf_add(keep, reader->file.bytes + reader->file.at, part);
        input_consume(reader, part);
        size -= part;
    }
    return keep && keep->failed ? error_oom(err) : 1;
}
