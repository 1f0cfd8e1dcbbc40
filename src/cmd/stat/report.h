/* Writing stat's results in the format that was asked for. */
#pragma once

#include "cmd/stat/regions.h"
#include "io/sink.h"
#include "io/table.h"
#include "metrics/results/results.h"

/* What is known about the runs apart from their counts. */
struct run_outcome {
    struct buf title;   /* of a recording; else empty */
    struct buf counted; /* what was counted, in words */
    uint64_t runs;
    unsigned passes; /* 0 without --no-multiplex */
    int exit_status;
    bool denied;                       /* nothing may be counted */
    const char *ended_by;              /* as in the JSON document; NULL if the target ended */
    struct moments user_ns, system_ns; /* the command's, from rusage */
    struct moments peak_bytes;
    bool peak_is_bound; /* in some run, the peak may have been tally's own */
    VEC(uint64_t) run_ns;
    struct stat_regions regions;
};

struct stat_report {
    const struct stat_request *request;
    const struct run_outcome *outcome;
    struct notes *notes;
    struct sink sink;
    struct look look;
    char thousands[8], point[8];
    struct buf out;
    struct json json;
    size_t notes_shown;
    bool is_scripted; /* perf's clients read it, along with anything else on stderr */
    size_t intervals;
    struct arena arena;
    string_vec bottlenecks; /* of the whole run */
};

/* sink_open_masked() explains `waiting_mask`. */
int report_open(struct stat_report *report, const struct stat_request *request,
                const struct run_outcome *outcome, struct notes *notes,
                const sigset_t *waiting_mask, struct tally_error *err);
int report_close(struct stat_report *report, struct tally_error *err);

void report_interval(struct stat_report *report, const struct results *results, uint64_t time_ns);
void report_final(struct stat_report *report, const struct results *results);
/* Prints one of perf's status lines on stderr, unless -q was given or JSON goes there. */
#define report_message(report, ...) (report_shows_messages(report) ? say(__VA_ARGS__) : (void)0)
bool report_shows_messages(const struct stat_report *report);

/* For the files of this folder: each adds to report->out. */

/* Takes the next note that is to be shown; NULL if there is none. */
const char *report_next_note(struct stat_report *report);

void text_interval(struct stat_report *report, const struct results *results, uint64_t time_ns);
void text_final(struct stat_report *report, const struct results *results);
/* False if the notes go to stderr, and the text elsewhere. */
bool text_has_notes(const struct stat_report *report);
/* The notes that have not been shown yet. */
void text_notes(struct stat_report *report);
/* False if the rows do not suit a matrix. */
bool text_matrix(struct stat_report *report, const struct results *results);

/* -x and -j. */
void lines_rows(struct stat_report *report, const struct results *results, bool in_interval,
                uint64_t time_ns);

void document_interval(struct stat_report *report, const struct results *results, uint64_t time_ns);
void document_final(struct stat_report *report, const struct results *results);

/* The key of a core, die, socket or node in JSON. */
const char *cpu_level_key(enum cpu_level level);
const char *task_level_key(enum task_level level);
bool plan_has_cgroups(const struct plan *plan);
