/* The text of one sample, or of one other record. Without memory, `out.failed` is set. */
#pragma once

#include "views/script/frames.h"
#include "views/script/payloads.h"
#include "views/script/script.h"

/* Set the first two, and zero the rest. */
struct script_lines {
    const struct script_options *options;
    struct replay *replay;
    struct buf out; /* without the queued payloads */
    struct frame_printer frames;
    struct payloads payloads;
    VEC(struct event_layout) layouts; /* for each event */
    struct buf labels;
    const char *arch;
    uint64_t recorded;        /* the sample_types of all events */
    uint64_t group_registers; /* those that every event with registers has */
    uint64_t base_time, unmarked_cuts;
    uint64_t unmarked_joins;
    size_t label_columns;
    size_t source_columns; /* the widest data source so far, to which perf pads */
    char comm[COMM_SIZE];  /* the latest thread's name, */
    struct buf comm_text;  /* and that escaped */
};

void lines_fini(struct script_lines *lines);
/* Lays out the replay's events that have no layout yet. Call it before each line that may need one.
 */
int lines_lay_out(struct script_lines *lines, struct tally_error *err);

void lines_add_sample(struct script_lines *lines, struct replayed_sample *sampled);
void lines_add_record(struct script_lines *lines, const struct replayed_record *record);
