/* A profile as a flat table, as folded stacks and as JSON. */
#pragma once

#include "profile/profile.h"
#include "render/table.h"

struct view_options {
    bool no_children;
    size_t width; /* that a line of text should fit; 0 for any */
};

int view_text(const struct profile *profile, const struct view_options *options,
              const struct look *look, struct buf *out);
/* Of the first event that has samples, or of all the parts of --wall. */
int view_folded(const struct profile *profile, struct buf *out);
int view_json(const struct profile *profile, struct buf *out);
