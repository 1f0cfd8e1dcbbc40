/* A profile as a picture: one HTML page that needs no other file, or an SVG flame graph. */
#pragma once

#include "model/timeline/summary.h"

/*
 * The page has every event, and opens on `event`. The profile needs KEEP_THREADS and
 * KEEP_SAMPLE_TIMES.
 */
int picture_html(const struct profile *profile, uint32_t event, struct buf *out);
/*
 * The page of the threads' states and the critical path, with the lines of `answer` at its top. It
 * adds nodes and notes to the timeline's profile.
 */
int picture_html_timeline(struct timeline *timeline, const struct time_summary *summary,
                          const char *answer, struct buf *out);
int picture_svg(const struct profile *profile, uint32_t event, struct buf *out);
/* The later profile's flame graph, coloured by each stack's change. Frames are paired by name. */
int picture_svg_diff(const struct profile *before, uint32_t before_event,
                     const struct profile *after, uint32_t after_event, struct buf *out);
