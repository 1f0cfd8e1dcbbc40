/* What the files of this folder share. */
#pragma once

#include "io/progress.h"
#include "stacks/native/unwinder.h"
#include "trace/perfdata/feed.h"
#include "trace/replay/deferred.h"
#include "trace/replay/inline_hint.h"
#include "trace/replay/replay.h"

enum {
    FILTER_CACHE_SLOTS = 4096,
    MOST_CHAIN = 8192, /* words in a record */
};

struct clock_tick {
    uint64_t time;
    uint32_t event;
};

struct replay_state {
    struct progress progress;
    struct record_feed feed;
    uint64_t records; /* since the progress was last shown */
    bool symbols_read_ahead;
    int failure;                    /* a shortage in a call that cannot return it */
    uint64_t span_first, span_last; /* for a filter by shares of the time */
    uint64_t lost_records, lost_samples, malformed;

    /* A sample that carries a group's counts stands for one sample of each member. */
    struct replayed_sample leader;
    struct cursor members;
    struct map count_index;
    VEC(uint64_t) counts;

    struct deferred_chains deferred;
    struct inline_hint inline_hint;
    VEC(struct clock_tick) ticks; /* the latest of each thread, by its index */

    /* Whether the filter lets an address through. */
    struct filter_cache_slot {
        uint64_t addr, version;
        bool passes;
    } filter_cache[FILTER_CACHE_SLOTS];

    struct tracepoints tracepoints;
    bool tracepoints_read;

    struct code_roles *roles; /* a cache for fold.c; NULL until a runtime has functions */

    struct unwinder *unwinder;
    /* The first is kept free for replay_stack(). */
    struct stack_frame frames[1 + MOST_CHAIN + LIMIT_FRAMES];
};

/* fold.c. Call plumbing_begin() when the recording turns out to have a runtime's functions. */
int plumbing_begin(struct replay *replay);
/* Drops the runtimes' own frames from a stack, and returns how many frames are left. */
size_t plumbing_fold(struct replay *replay, const struct replayed_sample *sampled,
                     struct stack_frame *frames, size_t count);

/* Each of these returns 1 if it has filled `out` for the caller, 0 if not, or an error. */

/* samples.c */
int replay_take_sample(struct replay *replay, const struct perf_event_header *record,
                       struct replayed_record *out, struct tally_error *err);
int replay_take_deferred(struct replay *replay, struct replayed_record *out,
                         struct tally_error *err);
int replay_take_member(struct replay *replay, struct replayed_record *out, struct tally_error *err);

/* sched.c: turns the sample in `out` into a wake-up or a switch, if it is one and that is wanted.
 */
int replay_take_sched(struct replay *replay, struct replayed_record *out);

/* records.c: the kernel's other records. */
int replay_take_record(struct replay *replay, const struct perf_event_header *record,
                       struct replayed_record *out);
