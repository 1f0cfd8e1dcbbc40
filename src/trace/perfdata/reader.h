/*
 * Reading perf.data from a file or a pipe, in chunks, with every length checked. It is never
 * mapped, so a file that shrinks does no harm. A cut file is read as far as it goes.
 */
#pragma once

#include <zstd.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "trace/perfdata/format.h"

enum {
    CACHE_GAP = 128, /* between what two threads use, so that they share no pair of cache lines */
};

/* Bytes that have been read and not yet taken. */
struct read_window {
    char *bytes;
    size_t at, len;
};

/* How a recording differs from perf's. All are false for perf, and known before any sample. */
struct dialect {
    bool is_sorted;         /* its records are in time order */
    bool has_exact_chains;  /* a chain starts at the sample, and has calls, not return addresses */
    bool has_stack_quality; /* each sample says how far its stack can be trusted */
    bool has_symbols;       /* it stores the name of every sampled function */
};

struct perfdata_reader {
    int fd;
    struct record_stream *stream; /* read in place of `fd` if it is set */
    struct dialect dialect;
    int failure; /* an errno: a feature section seems absent only because it could not be read */
    const char *name;
    struct arena arena;
    VEC(struct file_event) events;
    struct map by_id;
    char gap[CACHE_GAP];
    uint64_t left; /* of the data section; UINT64_MAX if it goes on to the end */
    uint64_t offset;
    struct read_window file, decompressed;
    ZSTD_DStream *decompressor;
    ZSTD_inBuffer compressed;
    uint64_t record_budget;     /* how many more records may be decompressed */
    bool decompressor_has_more; /* its last call filled the window */
    uint64_t *record;           /* an aligned copy, for a record that was not */
    const char *damage;         /* why it ended early; NULL if it did not */
    char damage_text[CACHE_GAP];
    bool is_live; /* reader_next() returns -EAGAIN rather than wait */
    bool lacks_end;
    bool gives_all;         /* reader_next() also returns the records that it uses up itself */
    uint64_t record_offset; /* with gives_all: of the latest record that was not compressed */
    bool awaits_end;        /* its recorder has promised a last section, which has not come yet */
    struct folder *folder;  /* the other files of a recording that is a folder; else NULL */
    bool has_trace;         /* from Intel PT or the like, which is skipped */
    uint64_t size;          /* of the whole file; 0 for a stream */
    time_t written_at;      /* 0 for a stream, and for a copy of one */
    uint64_t read_at;       /* in the file, where the window's next bytes come from */
    struct feature_bytes {
        struct file_section section; /* in the file, until it is read */
        struct buf bytes;
    } * features;
};

/*
 * "-" is standard input, and a folder is one of perf's. If `fd` is not 0, that is read and `path`
 * only names it. Call reader_close() even on failure.
 */
int reader_open(struct perfdata_reader *reader, const char *path, int fd, struct tally_error *err);
/* The stream must hold the header already. */
int reader_open_stream(struct perfdata_reader *reader, const char *name,
                       struct record_stream *stream, struct tally_error *err);
/* Reads a file of records that has no header. It takes the descriptor. */
int reader_open_part(struct perfdata_reader *reader, const char *name, int fd, uint64_t size,
                     struct tally_error *err);
void reader_close(struct perfdata_reader *reader);
/* Returns 1 with a record that lasts until the next call, 0 at the end, -EAGAIN, or an error. */
int reader_next(struct perfdata_reader *reader, const struct perf_event_header **record,
                struct tally_error *err);

/* The kernel's records, and the end of a round: those that describe nothing. */
static inline bool record_is_plain(uint32_t type)
{
    return type < RECORD_ATTR || type == RECORD_FINISHED_ROUND;
}

/*
 * The same for a plain record that needs no waiting. Returns 0 if it is reader_next()'s turn, or
 * -ENOMEM. Meanwhile another thread may use the events, the dialect, the features and the arena.
 */
int reader_next_plain(struct perfdata_reader *reader, const struct perf_event_header **record);

static inline enum stack_quality reader_stack_quality(const struct perfdata_reader *reader,
                                                      const struct perf_event_header *sample)
{
    return reader->dialect.has_stack_quality ? sample->misc >> MISC_QUALITY_SHIFT & 3
                                             : STACK_UNCHECKED;
}

/* NULL if the file describes no such event. */
struct file_event *reader_event_by_id(const struct perfdata_reader *reader, uint64_t id);
struct file_event *reader_event_of(const struct perfdata_reader *reader,
                                   const struct perf_event_header *record);

/* The event's name as recorded, or else as perf would spell it. Never NULL. */
const char *reader_event_name(struct perfdata_reader *reader, uint32_t index);

/* The fields at the end of a kernel record other than a sample. False if it has none. */
bool reader_sample_id(const struct perfdata_reader *reader, const struct perf_event_header *record,
                      struct sample *id);

/* Of a sample or any other record of the kernel's; 0 if it has none. */
uint64_t reader_time_of(const struct perfdata_reader *reader,
                        const struct perf_event_header *record);
/* For this folder: adds an event from a file's header or a pipe's record. */
int reader_add_event(struct perfdata_reader *reader, const void *attr, size_t attr_size,
                     struct cursor ids, struct tally_error *err);
/* Names the events that lack a name, from the feature sections read so far. */
void reader_name_events(struct perfdata_reader *reader);

/*
 * A feature section, which lasts as long as the reader; empty if there is none. A pipe's come among
 * its first records, with its tracing data as FEATURE_TRACING_DATA.
 */
struct cursor reader_feature(struct perfdata_reader *reader, unsigned bit);
/* Of a section that is one string; "" if there is none. */
const char *reader_feature_text(struct perfdata_reader *reader, unsigned bit);
/* A run of events that were opened as one group. */
struct file_group {
    uint32_t leader, count;
};

/* The groups, for reader_next_group(). */
struct cursor reader_groups(struct perfdata_reader *reader);
/* Zero `group` before the first call. False at the end, or at a group that makes no sense. */
bool reader_next_group(const struct perfdata_reader *reader, struct cursor *groups,
                       struct file_group *group);
/* Takes a length and a padded string, as the sections have them. Never NULL. */
const char *feature_string(struct cursor *cursor);
