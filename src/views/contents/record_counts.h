/* How many records of each type a recording has. A zeroed struct is empty. */
#pragma once

#include "trace/replay/replay.h"

enum {
    RECORD_TYPES = 128, /* the last stands for all that have no name */
};

struct event_records {
    uint64_t samples, lost;
};

struct record_counts {
    uint64_t total, of_type[RECORD_TYPES];
    VEC(struct event_records) of_event;
};

/* Without "PERF_RECORD_"; NULL for a type that is not known. */
const char *record_type_name(uint32_t type);

int record_counts_add(struct record_counts *counts, const struct perfdata_reader *reader,
                      const struct perf_event_header *record);
void record_counts_write(const struct record_counts *counts, struct replay *replay,
                         struct buf *out);
void record_counts_fini(struct record_counts *counts);
