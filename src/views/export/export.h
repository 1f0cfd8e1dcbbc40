/*
 * Writes a profile in other tools' formats. Each export has every event, and `event` is its
 * default. It returns -EFBIG if there are several events and the output exceeds LIMIT_REPORT.
 */
#pragma once

#include "model/timeline/timeline.h"

/* The profile needs KEEP_THREADS and KEEP_ADDRESSES. */
int export_pprof(const struct profile *profile, uint32_t event, struct buf *out);

struct process_labels {
    const char *process, *cgroup; /* the cgroup may be NULL */
};

/* What a store of profiles needs besides the samples. */
struct served_profile {
    uint64_t start_unix_ns, period_ns;
    const struct process_labels *labels; /* by stack node */
};

/* The same for the first event. It has no label `tid`, since a store makes a series of each. */
int export_served_pprof(const struct profile *profile, const struct served_profile *served,
                        struct buf *out);

/* The profile needs KEEP_THREADS and KEEP_SAMPLE_TIMES. */
int export_firefox(const struct profile *profile, uint32_t event, struct buf *out);
/* Chrome's trace events. They include `notes`, which gains one if stretches are merged. */
int export_trace(const struct timeline *timeline, struct notes *notes, struct buf *out);
