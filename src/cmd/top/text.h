/* One refresh of `tally top` as text: the title, and for each event its hottest functions. */
#pragma once

#include "cmd/top/top.h"

int top_text(const struct profile *profile, const char *title, const struct top_options *options,
             struct buf *out);
