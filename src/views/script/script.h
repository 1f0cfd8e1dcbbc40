/* A recording as perf's script text, written as it is read. */
#pragma once

#include "trace/replay/replay.h"
#include "views/script/fields.h"

enum script_times {
    TIME_AS_RECORDED,
    TIME_SINCE_FIRST,
    TIME_SINCE_PREVIOUS
};

struct script_options {
    struct field_choice fields;
    unsigned show; /* the kinds of record that are shown among the samples */
    enum script_times times;
    enum {
        INLINED_IN_COPIED_STACKS,
        INLINED_ALWAYS,
        INLINED_NEVER
    } inlined;
    uint64_t max_frames;
    bool nanoseconds, hide_stacks;
    bool header, only_header;
    bool mangled, full_names, full_paths;
};

/* Writes to stdout, and the notes to stderr. A reader that goes away is no error. */
int script_run(const struct script_options *options, const struct replay_options *source,
               struct tally_error *err);
