/* A catalog in perf's formats. Like perf, they leave out what this machine cannot count. */
#pragma once

#include "cmd/list/catalog.h"

/* The names on one line, for --raw-dump. */
void perf_listing_names(const struct catalog *catalog, struct buf *out);
void perf_listing_text(const struct catalog *catalog, bool descriptions, struct buf *out);
void perf_listing_json(const struct catalog *catalog, struct buf *out);
