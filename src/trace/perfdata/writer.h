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
    uint64_t bytes;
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
/* The events must last as long as the writer. `tracefs` is needed only for tracepoints. */
int writer_begin(struct writer *writer, const struct file_event *events, size_t count,
                 bool compress, char *const *command_line, int tracefs, struct tally_error *err);
/* Gives the file its name, once there will be a recording. An earlier one is renamed to ".old". */
int writer_commit(struct writer *writer, struct tally_error *err);
/* After a failure the file keeps what it had, and further records are dropped. */
void writer_flush(struct writer *writer);
/* Marks the end and flushes. `cause` is the errno that stopped the sampling early, or 0. */
void writer_end(struct writer *writer, int cause);
int writer_close(struct writer *writer, struct tally_error *err);

/* The records; records.c. */

/* It sets the sample's id, and drops the fields that the codec does not know. */
void write_sample(struct writer *writer, size_t event, struct sample *sample, uint16_t cpu_mode,
                  enum stack_quality quality);
void write_sideband(struct writer *writer, const struct sideband *change, uint64_t time);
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
int features_build(struct writer *writer, char *const *command_line, int tracefs);

static inline uint64_t event_id(size_t event)
{
    return event + 1;
}
