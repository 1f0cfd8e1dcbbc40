/* A profile as a picture: one HTML page that needs no other file, or an SVG flame graph. */
#pragma once

#include "model/timeline/summary.h"
#include "views/diff/gates.h"

struct page_options {
    const char *filters;    /* the options that chose the samples, or NULL */
    bool has_source;        /* embed the lines around those with samples; needs KEEP_LINES */
    const char *source_dir; /* may be NULL */
    double percent_limit;   /* if positive, the table leaves out functions with a smaller total */
};

/*
 * The page has every event, and opens on `event`. The profile needs KEEP_THREADS and
 * KEEP_SAMPLE_TIMES. It fails only for a shortage or a disk error.
 */
int picture_html(const struct profile *profile, uint32_t event, const struct page_options *options,
                 struct buf *out);
/* The page of a diff that is built, with one run on each side and whole stacks. */
int picture_html_diff(const struct diff *diff, const diff_gate_vec *gates, struct buf *out);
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
