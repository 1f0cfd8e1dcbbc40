/* A diff as text, markdown and JSON. */
#pragma once

#include "views/diff/gates.h"

/* These two leave out insignificant changes of rows below `percent_limit` in both profiles. */
void diff_text(const struct diff *diff, const diff_gate_vec *gates, double percent_limit,
               const struct look *look, struct buf *out);
void diff_markdown(const struct diff *diff, const diff_gate_vec *gates, double percent_limit,
                   struct buf *out);
void diff_json(const struct diff *diff, const diff_gate_vec *gates, struct buf *out);
