/* A comparison as JSON. The same document is printed, saved, and read back as a baseline. */
#pragma once

#include "base/error.h"
#include "cmd/compare/comparison.h"

enum {
    COMPARE_SCHEMA = 1
};

void document_write(const struct comparison *comparison, struct buf *out);
/* Reads the baseline, and makes its commands the references of the comparison's own. */
int baseline_read(struct comparison *comparison, struct tally_error *err);
