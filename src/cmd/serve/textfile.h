/* Writes the metrics to a file atomically, for node_exporter's textfile collector. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* On failure the earlier file is untouched. */
int textfile_write(const char *path, const struct buf *page, struct tally_error *err);
