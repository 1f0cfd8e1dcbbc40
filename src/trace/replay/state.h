/* What the files of this folder share. */
#pragma once

#include "io/progress.h"
#include "trace/replay/replay.h"

enum {
    VERDICT_SLOTS = 4096,
    MOST_CHAIN = 8192, /* words in a record */
};

struct replay_state {
    struct progress progress;
    uint64_t records;
    bool ended, names_ahead;
    uint64_t span_first, span_last; /* for a filter by shares of the time */
    uint64_t lost_records, lost_samples, malformed, late_changes;

    /* A sample that carries a group's counts stands for one of each member. */
    struct replayed_sample leader;
    struct cursor members;
    struct map count_index;
    VEC(uint64_t) counts;

    /* Whether the filter lets an address through. */
    struct verdict {
        uint64_t addr, version;
        bool passes;
    } verdicts[VERDICT_SLOTS];

    struct walker *walker;
    uint64_t walked[LIMIT_FRAMES];
    struct stack_frame frames[MOST_CHAIN + LIMIT_FRAMES];
};
