/*
 * Carries out a recording's output_policy: it ends files and begins others, stops at a size, and
 * keeps only the latest records. Every cut falls between two records, which come in time order.
 */
#pragma once

#include "trace/recorder/file_series.h"
#include "trace/recorder/kept_parts.h"
#include "trace/recorder/recorder.h"

/* Set the first three members and zero the rest. Times are on the records' clock. */
struct recording_output {
    struct recorder *recorder;
    void (*before_switch)(void *context); /* may add notes for the file that ends */
    void *context;

    struct kept_parts kept;
    struct file_series series;
    size_t notes_written;
    uint64_t start, file_start;
    uint64_t timer_due;     /* UINT64_MAX without a timer */
    uint64_t requests[2];   /* the times of signals that wait for their turn, or 0 */
    uint64_t opening_bytes; /* of the current file */
};

/* Says whether the policy can be carried out. `writer` is open, or NULL in a dry run. */
int recording_output_check(const struct setup *setup, const struct writer *writer,
                           struct tally_error *err);
/* Call it once the writer has begun, before the recorder starts. */
int recording_output_begin(struct recording_output *output);
void recording_output_fini(struct recording_output *output);
/* Ends the current file, once the records until now have come. */
void recording_output_request(struct recording_output *output);
/* When to step the recorder, by clock_now(), so that a file does not end later than it could. */
uint64_t recording_output_due(const struct recording_output *output);
/* Writes the notes that have been added since the last call. */
void recording_output_notes(struct recording_output *output);
/* Ends the last file, after recorder_finish(). `cause` is as for writer_end(). */
void recording_output_end(struct recording_output *output, int cause);
