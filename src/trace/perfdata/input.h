/* A reader's bytes, from a file, a pipe or memory, through a window. For this folder only. */
#pragma once

#include "trace/perfdata/reader.h"

enum {
    READ_WINDOW_BYTES = 1 << 18, /* small enough to stay in the CPU's cache */
};

static inline size_t window_size(const struct read_window *window)
{
    return window->len - window->at;
}

static inline void window_compact(struct read_window *window)
{
    memmove(window->bytes, window->bytes + window->at, window_size(window));
    window->len -= window->at;
    window->at = 0;
}

/* For input_fill(). */
int input_refill(struct perfdata_reader *reader, size_t wanted, bool wait, struct tally_error *err);

/* Returns 1 once that many bytes are there, 0 if the input ends first, or an error. */
static inline int input_fill(struct perfdata_reader *reader, size_t wanted, bool wait,
                             struct tally_error *err)
{
    return LIKELY(window_size(&reader->file) >= wanted) ? 1
                                                        : input_refill(reader, wanted, wait, err);
}

static inline void input_consume(struct perfdata_reader *reader, size_t size)
{
    reader->file.at += size;
    reader->offset += size;
    if (reader->left != UINT64_MAX)
        reader->left -= min_u64(size, reader->left);
}

/* Skips bytes, adding them to `keep` unless that is NULL. Returns as input_fill() does. */
int input_skip(struct perfdata_reader *reader, uint64_t size, struct buf *keep,
               struct tally_error *err);
