/* A catalog as `list` prints it. */
#pragma once

#include "cmd/list/catalog.h"
#include "io/table.h"

/* A line for each section and PMU. */
void listing_overview(const struct catalog *catalog, const struct look *look, struct buf *out);
/* A line for each event. */
void listing_text(const struct catalog *catalog, const struct look *look, struct buf *out);
void listing_json(const struct catalog *catalog, struct buf *out);
