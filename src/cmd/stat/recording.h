/* `stat record`: stores each reading of a run in perf.data. */
#pragma once

#include "cmd/stat/report.h"
#include "trace/perfdata/counts.h"
#include "trace/perfdata/writer.h"

/* Set `writer.fd` to -1, and zero the rest. */
struct stat_recording {
    struct writer writer;
    VEC(struct file_event) events;
    VEC(uint32_t) event_of_series;
    struct map thread_index;
    struct count_round round;
    uint64_t rounds;
    size_t notes_stored;
};

/* One reading of a run. */
struct recorded_reading {
    const count_vec *counts; /* since the start */
    const bool *was_on;      /* for each series, since the reading before */
    uint64_t time_ns, on_ns;
};

/* Call it once the events are open. The writer must have its file already. */
int stat_recording_begin(struct stat_recording *recording, const struct stat_request *request,
                         struct tally_error *err);
int stat_recording_add(struct stat_recording *recording, const struct stat_report *report,
                       struct recorded_reading reading, struct tally_error *err);
/* A recording without a reading leaves an earlier file as it was. */
int stat_recording_close(struct stat_recording *recording, const struct notes *notes,
                         struct tally_error *err);
