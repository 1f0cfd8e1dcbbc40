/*
 * Reading perf.data from a file or a pipe, in chunks, with every length checked. It is never
 * mapped, so a file that shrinks does no harm. A cut file is read as far as it goes.
 */
#pragma once

#include <zstd.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "perfdata/format.h"

/* Bytes that have been read and not yet taken. */
struct window {
    char *bytes;
    size_t at, len;
};

struct reader {
    int fd;
    const char *name;
    struct arena arena;
    VEC(struct file_event) events;
    struct map by_id;
    uint64_t left; /* of the data section; UINT64_MAX if it goes on to the end */
    uint64_t offset;
    struct window file, unpacked;
    ZSTD_DStream *unpacker;
    ZSTD_inBuffer packed;
    bool unpacker_full; /* it may have more to give */
    uint64_t *record;   /* an aligned copy, for a record that was not */
    const char *damage; /* why it ended early; NULL if it did not */
};

/* "-" is standard input. Call reader_close() even on failure. */
int reader_open(struct reader *reader, const char *path, struct tally_error *err);
void reader_close(struct reader *reader);
/* Returns 1 with a record that lasts until the next call, 0 at the end, or an error. */
int reader_next(struct reader *reader, const struct perf_event_header **record,
                struct tally_error *err);

/* NULL if the file describes no such event. */
struct file_event *reader_event_by_id(const struct reader *reader, uint64_t id);
struct file_event *reader_event_of(const struct reader *reader,
                                   const struct perf_event_header *sample);
