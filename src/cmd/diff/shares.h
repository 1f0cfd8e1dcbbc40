/* `diff` in perf's layout, which compares shares and takes any number of recordings. */
#pragma once

#include "cmd/cli/input_options.h"
#include "views/diff/shares.h"

enum {
    OPT_PERCENTAGE = CLI_LONG_ONLY + 100,
    OPT_COMPUTE,
    OPT_ORDER,
};

extern const struct cli_choice share_bases[];

/* Rows for a table of options. Two of perf's letters mean something else to `tally diff`. */
// clang-format off
#define SHARE_OPTIONS(compute, order) \
    {compute, "compute", "HOW", "delta-abs, delta, ratio or wdiff:WEIGHT,WEIGHT"}, \
    {order, "order", "N", "sort by recording N; 0 is the baseline"}, \
    {'s', "sort", "KEY,...", "as in report; by default dso,sym"}, \
    {'b', "baseline-only", NULL, "only the rows that the baseline has"}, \
    {'p', "period", NULL, "columns of periods"}, \
    {'F', "formula", NULL, "a column that shows the computation"}, \
    {'t', "field-separator", "SEP", "between the columns"}, \
    {OPT_PERCENTAGE, "percentage", "OF", "relative is to what the filters leave", share_bases}, \
    {'q', "quiet", NULL, "no comments"}
// clang-format on

#define SHARE_DEFAULTS                                  \
    {                                                   \
        .keys = {{KEY_FILE, KEY_SYMBOL}, 2}, .order = 1 \
    }

/* Returns 1 if it is one of the options above, 0 if not, or an error. */
int shares_handle(struct share_options *shares, const struct cli_option *option, const char *text,
                  struct tally_error *err);
/* Reads the recordings, by default perf.data.old and perf.data, and writes the tables. */
int shares_compare(struct share_options *shares, struct input_options *input, char **paths,
                   size_t count, struct tally_error *err);
/* The whole command under the name perf, with perf's letters. */
int command_perf_diff(int argc, char **argv);

/* command.c: gives `run` the event that corresponds to that of `first`. False if it has none. */
bool diff_find_counterpart(const struct diff_run *first, struct diff_run *run, struct arena *arena);
