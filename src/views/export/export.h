/*
 * Writes a profile in other tools' formats. Each export has every event, and `event` is its
 * default. It returns -EFBIG if there are several events and the output exceeds LIMIT_REPORT.
 */
#pragma once

#include "model/timeline/timeline.h"

/* The profile needs KEEP_THREADS and KEEP_ADDRESSES. */
int export_pprof(const struct profile *profile, uint32_t event, struct buf *out);
/* The profile needs KEEP_THREADS and KEEP_SAMPLE_TIMES. */
int export_firefox(const struct profile *profile, uint32_t event, struct buf *out);
/* Chrome's trace events. They include `notes`, which gains one if stretches are merged. */
int export_trace(const struct timeline *timeline, struct notes *notes, struct buf *out);
