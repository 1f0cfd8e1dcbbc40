/*
 * Writing perf.data. Records are gathered in memory, and after each flush the file is whole:
 * header, data and feature sections. While a flush is under way it is whole without the feature
 * sections. A recording is complete only once it has the section that writer_end() adds.
 */
#pragma once

#include <zstd.h>

#include "base/buf.h"
#include "base/error.h"
#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "trace/perfdata/sideband.h"

/* How many samples there are, and the times of the first and the last. */
struct sample_span {
    uint64_t count, first, last;
};

static inline void sample_span_add(struct sample_span *span, struct sample_span more)
{
    if (!more.count)
        return;
    span->first = span->count ? min_u64(span->first, more.first) : more.first;
    span->last = max_u64(span->last, more.last);
    span->count += more.count;
}

struct writer {
    int fd;
    struct record_stream *stream; /* written in place of `fd` if it is set */
    bool is_pipe;
    struct buf path, temporary; /* until writer_commit() */
    const struct file_event *events;
    size_t event_count;
    struct file_header header;
    struct buf features[FEATURES_WRITTEN];
    struct buf pending, compressed;
    ZSTD_CStream *compressor;
    int level;
    uint32_t part;    /* from 1; a part of a recording needs no record of an earlier part */
    struct buf *held; /* if set, a flush moves the records there and writes nothing */
    struct sample_span samples; /* that have been added to this file */
    uint64_t bytes;
    uint64_t flushed_bytes;                      /* of all the records that have left `pending` */
    uint64_t flushes, plain_bytes, packed_bytes; /* over all files; the bytes with a compressor */
    off_t cause_at; /* of the first section's errno; 0 if the output cannot be changed there */
    int failure;    /* the errno of the first write that failed */
};

/* "-" is standard output. It may wait for a FIFO's reader, and it creates no file. */
int writer_open(struct writer *writer, const char *pattern, struct tally_error *err);
/* Creates the file under a temporary name. An earlier one stays as it is until writer_commit(). */
int writer_create(struct writer *writer, struct tally_error *err);
/* Writes to a copy of the descriptor of an empty file. The name is for messages. */
int writer_open_fd(struct writer *writer, int fd, const char *name, struct tally_error *err);
void writer_open_stream(struct writer *writer, struct record_stream *stream);
/*
 * The events must last as long as the writer. `level` is zstd's, or 0. `tracefs` is needed only for
 * tracepoints.
 */
int writer_begin(struct writer *writer, const struct file_event *events, size_t count, int level,
                 char *const *command_line, int tracefs, struct tally_error *err);
/* Gives the file its name, once there will be a recording. An earlier one is renamed to ".old". */
int writer_commit(struct writer *writer, struct tally_error *err);
/* After a failure the file keeps what it had, and further records are dropped. */
void writer_flush(struct writer *writer);
/* Marks the end and flushes. `cause` is the errno that stopped the sampling early, or 0. */
void writer_end(struct writer *writer, int cause);
/* After writer_end(): gives the file another name. A failure is the writer's. */
void writer_rename(struct writer *writer, const char *path);
/* After that: begins a new file under the first name, with the same events. */
void writer_reopen(struct writer *writer);
int writer_close(struct writer *writer, struct tally_error *err);

/* The records; records.c. */

/* It sets the sample's id, and drops the fields that the codec does not know. */
void write_sample(struct writer *writer, size_t event, struct sample *sample, uint16_t cpu_mode,
                  enum stack_quality quality);
void write_sideband(struct writer *writer, const struct sideband *change, uint64_t time);
/* A SWITCH or SWITCH_CPU_WIDE of the kernel's. `at` has its thread, time and CPU. */
void write_switch(struct writer *writer, uint16_t misc, const struct context_switch *change,
                  struct sample at);
/* What an event counted in a thread that has exited. */
void write_count(struct writer *writer, size_t event, uint64_t count, struct sample at);
void write_lost(struct writer *writer, uint64_t count, uint64_t time);
void write_throttle(struct writer *writer, uint64_t time);
void write_section(struct writer *writer, uint32_t kind, size_t event, const void *bytes,
                   size_t size);
/* Each event's name and role. */
void write_descriptions(struct writer *writer);

/* For the files of this folder. */

void put_u32(struct buf *out, uint32_t value);
void put_u64(struct buf *out, uint64_t value);
size_t record_begin(struct buf *out, uint32_t type, uint16_t misc);
/* Pads the record to 8 bytes and sets its size. */
void record_end(struct buf *out, size_t start);
void put_section(struct buf *out, uint32_t kind, size_t event, const void *bytes, size_t size);
void put_attr(struct buf *out, const struct file_event *event);
/* The time of day now, with the same moment on the records' clock. */
int features_set_clock(struct writer *writer);
void features_set_times(struct writer *writer, struct sample_span samples);
int features_build(struct writer *writer, char *const *command_line, int tracefs);

static inline uint64_t event_id(size_t event)
{
    return event + 1;
}
