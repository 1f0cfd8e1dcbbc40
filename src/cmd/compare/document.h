/* A comparison as JSON. The same document is printed, saved, and read back as a baseline. */
#pragma once

#include "base/error.h"
#include "cmd/compare/comparison.h"

enum {
    COMPARE_SCHEMA = 1
};

void document_write(const struct comparison *comparison, struct buf *out);
/* Adds the saved commands that the comparison's own are to be set against. */
int baseline_read(struct comparison *comparison, struct tally_error *err);
