/*
 * What a recording holds besides a profile: its events, binaries, tasks and raw records. Each
 * function reads it from the start, and writes in perf's layout.
 */
#pragma once

#include "trace/replay/replay.h"

struct event_listing {
    bool attributes, rates, groups, trace_fields;
};

int contents_events(struct replay *replay, const struct event_listing *listing, struct buf *out,
                    struct tally_error *err);
/* With `only_hit`, just the binaries that are in some sample's stack. */
int contents_build_ids(struct replay *replay, bool only_hit, struct buf *out,
                       struct tally_error *err);
/* The replay must give REPLAY_TASK. */
int contents_tasks(struct replay *replay, struct buf *out, struct tally_error *err);
/* The number of records of each type, and of each event's samples. */
int contents_record_counts(struct replay *replay, struct buf *out, struct tally_error *err);
/* Each thread's counts, from `record --stat`. */
int contents_thread_counts(const struct replay_options *source, struct buf *out,
                           struct tally_error *err);
/*
 * Streams every record to stdout in the file's order, after the header if that is wanted. The
 * counts follow if `with_counts` is set.
 */
int contents_dump(const struct replay_options *source, bool with_header, bool with_counts,
                  struct tally_error *err);
