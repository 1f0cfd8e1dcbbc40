/* Writing stat's results in the format that was asked for. */
#pragma once

#include "cmd/stat/regions.h"
#include "io/sink.h"
#include "io/table.h"
#include "metrics/results/results.h"

/* What the runs came to, beside their counts. */
struct outcome {
    struct buf counted; /* what was counted, in words */
    uint64_t runs;
    unsigned passes; /* 0 without --no-multiplex */
    int exit_status;
    const char *ended_by;              /* as in the JSON document; NULL if the target ended */
    struct moments user_ns, system_ns; /* the command's, from rusage */
    VEC(uint64_t) run_ns;
    struct regions regions;
};

struct report {
    const struct stat_request *request;
    const struct outcome *outcome;
    struct notes *notes;
    struct sink sink;
    struct look look;
    char thousands[8], point[8];
    struct buf out;
    struct json json;
    size_t notes_told;
    size_t intervals;
    struct arena arena;
    string_vec bottlenecks; /* of the whole run */
};

int report_open(struct report *report, const struct stat_request *request,
                const struct outcome *outcome, struct notes *notes, struct tally_error *err);
int report_close(struct report *report, struct tally_error *err);

void report_interval(struct report *report, const struct results *results, uint64_t time_ns);
void report_final(struct report *report, const struct results *results);
/* One of perf's status lines, on stderr, unless it would spoil JSON there. */
#define report_message(report, ...) (report_may_speak(report) ? say(__VA_ARGS__) : (void)0)
bool report_may_speak(const struct report *report);

/* For the files of this folder: each adds to report->out. */

void text_interval(struct report *report, const struct results *results, uint64_t time_ns);
void text_final(struct report *report, const struct results *results);
/* The notes that have not been shown yet. */
void text_notes(struct report *report);
/* False if the rows do not suit a matrix. */
bool text_matrix(struct report *report, const struct results *results);

/* -x and -j. */
void lines_rows(struct report *report, const struct results *results, bool in_interval,
                uint64_t time_ns);

void document_interval(struct report *report, const struct results *results, uint64_t time_ns);
void document_final(struct report *report, const struct results *results);

/* The key of a core, die, socket or node in JSON. */
const char *cpu_level_key(enum cpu_level level);
bool plan_has_cgroups(const struct plan *plan);
