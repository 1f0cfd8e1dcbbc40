/* The answer of `tally why`, for people and as JSON. */
#pragma once

#include "io/table.h"
#include "model/timeline/summary.h"

struct why_options {
    struct look look;
    unsigned width; /* of a line */
    unsigned rows;  /* of each table; 0 for what fits one screen */
};

int why_text(const struct time_summary *summary, const struct why_options *options,
             struct buf *out);
int why_json(const struct time_summary *summary, struct buf *out);

/* Adds the notes on how far this answer can be trusted. */
void why_add_notes(const struct time_summary *summary, struct notes *notes);
/* "./app took 902 ms: 78% running, 22% blocked"; nothing is escaped. */
void why_headline(const struct time_summary *summary, struct buf *out);
