/* Reads a live recording, and sums the samples of one span of time after another, for pprof. */
#pragma once

#include "cmd/serve/cgroup_finder.h"
#include "cmd/serve/task_cgroups.h"
#include "views/export/export.h"

/* It points into itself, so it must not be moved. */
struct profile_sums {
    const struct cgroup_finder *finder;
    const string_vec *stems; /* by event; empty unless the events are in cgroups */
    struct replay_options replay;
    struct loader *loader;
    struct profile seen; /* the locations and stacks of every span so far, with no weights */
    struct task_cgroups cgroups;

    /* Of the current span. Samples at other times are dropped. */
    uint64_t start, end;
    VEC(struct labelled_sum) stacks; /* by the stack's index among the pinned nodes */
    struct arena arena;
    struct event_total total;
    uint64_t inferred, unlabelled, left_out; /* samples, by what is known of their cgroups */
};

/* Call profile_sums_fini() even on failure. It also takes a zeroed struct. */
int profile_sums_init(struct profile_sums *sums, struct record_stream *stream,
                      const struct cgroup_finder *finder, const string_vec *stems,
                      struct tally_error *err);
void profile_sums_fini(struct profile_sums *sums);

/* Forgets the previous span. The times are as the records have them. */
void profile_sums_begin(struct profile_sums *sums, uint64_t start, uint64_t end);
/* Takes all that the stream has. */
int profile_sums_read(struct profile_sums *sums, struct tally_error *err);
/* Writes the span, with `notes` among its comments. It fills in the labels of `served`. */
int profile_sums_write(struct profile_sums *sums, struct served_profile served,
                       const struct notes *notes, struct buf *out, struct tally_error *err);
