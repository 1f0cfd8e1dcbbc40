#include "views/script/writer.h"

enum {
    WRITE_BYTES = 1 << 16, /* small enough to stay in the CPU's cache */
    PREFETCHED_TEXTS = 16,
};

struct write_buffer {
    size_t len;
    int rc;
    char bytes[WRITE_BYTES];
};

void text_writer_fini(struct text_writer *writer)
{
    worker_fini(&writer->worker);
    buf_fini(&writer->text);
    vec_fini(&writer->insertions);
}

static void write_bytes(struct write_buffer *out, const char *bytes, size_t len)
{
    out->rc = out->rc ?: buf_write(&(struct buf){(char *)bytes, len}, STDOUT_FILENO);
}

static inline void put(struct write_buffer *out, const char *bytes, size_t len)
{
    if (UNLIKELY(len > WRITE_BYTES - out->len)) {
        write_bytes(out, out->bytes, out->len);
        out->len = 0;
    }
    if (UNLIKELY(len > WRITE_BYTES)) {
        write_bytes(out, bytes, len);
    } else if (len) {
        memcpy(out->bytes + out->len, bytes, len);
        out->len += len;
    }
}

static void write_all(void *context)
{
    struct text_writer *writer = context;
    const char *text = buf_text(&writer->text);
    const struct insertion *insertions = writer->insertions.items;
    size_t count = writer->insertions.len;
    struct write_buffer out;
    out.len = 0;
    out.rc = writer->text.failed ? -ENOMEM : 0;
    size_t done = 0;
    for (size_t i = 0; i < count && !out.rc; i++) {
        const struct insertion *later = &insertions[min_u64(i + PREFETCHED_TEXTS, count - 1)];
        __builtin_prefetch(later->text);
        __builtin_prefetch(later->text + later->len);
        put(&out, text + done, insertions[i].position - done);
        put(&out, insertions[i].text, insertions[i].len);
        done = insertions[i].position;
    }
    put(&out, text + done, writer->text.len - done);
    write_bytes(&out, out.bytes, out.len);
    writer->rc = out.rc;
}

void text_writer_start(struct text_writer *writer, struct buf *text, insertion_vec *insertions,
                       bool at_once)
{
    struct buf written = writer->text;
    insertion_vec inserted = writer->insertions;
    writer->text = *text;
    writer->insertions = *insertions;
    *text = written;
    *insertions = inserted;
    buf_clear(text);
    insertions->len = 0;
    if (at_once)
        write_all(writer);
    else
        worker_start(&writer->worker, write_all, writer);
}

int text_writer_wait(struct text_writer *writer, struct tally_error *err)
{
    worker_wait(&writer->worker);
    if (writer->rc == -ENOMEM)
        return error_oom(err);
    return writer->rc < 0 ? error_stdout(err, -writer->rc) : 0;
}
