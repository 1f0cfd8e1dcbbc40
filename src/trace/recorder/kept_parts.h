/*
 * For --overwrite: the latest parts of a recording, in memory. Each part has the names that its
 * samples need, so the oldest can be dropped. A zeroed struct needs only `most_bytes`.
 */
#pragma once

#include "trace/perfdata/writer.h"

struct kept_part {
    struct buf opening; /* what a file needs if it begins with this part */
    struct buf records;
    struct sample_span samples;
    uint64_t since;
};

struct kept_parts {
    uint64_t most_bytes;         /* of the records of all */
    VEC(struct kept_part) parts; /* the last is being filled */
    uint64_t dropped_parts, dropped_samples;
};

void kept_parts_fini(struct kept_parts *kept);
/*
 * Ends the current part, if any. The writer's pending records are the opening of the next, which
 * gets what the writer flushes from now on.
 */
int kept_parts_begin(struct kept_parts *kept, struct writer *writer, uint64_t time);
/* The bytes that the current part still has room for. */
uint64_t kept_parts_room(const struct kept_parts *kept);
/* Ends the current part, and lets the writer write to its file again. */
void kept_parts_end(struct kept_parts *kept, struct writer *writer);
/* After that: writes all the parts, and frees them. */
void kept_parts_write(struct kept_parts *kept, struct writer *writer);
