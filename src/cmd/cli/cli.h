/* What the commands share: options from a table, help from the same table, and error messages. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* One value of an option. A table of them ends with a NULL name. */
struct cli_choice {
    const char *name;
    unsigned value;
};

struct cli_option {
    int id;           /* the short option's letter, or a number from CLI_LONG_ONLY up */
    const char *name; /* NULL makes this entry a heading in the help */
    /*
     * Its name in the help; NULL if it takes none. "[N]" is optional. So is "[=N]", which is never
     * the next word, and follows a letter only as a number: -z3 and -z=3, but -zq is -z -q.
     */
    const char *argument;
    const char *help; /* an option with neither this nor choices stays out of the help */
    const struct cli_choice *choices; /* NULL if any argument will do */
};

enum {
    CLI_LONG_ONLY = 256,
    CLI_HELPED = 1, /* from cli_parse(): the help was printed, and there is nothing more to do */
};

struct cli_syntax {
    const char *command;
    const char *usage; /* the help text that comes before the options */
    const char *examples;
    const struct cli_option *options;
    size_t option_count;
    bool stop_at_word; /* the first non-option word starts the workload's command line */
};

typedef int cli_handler(void *context, const struct cli_option *option, const char *argument,
                        struct tally_error *err);

/* Whether tally was started through a link named perf, and so takes perf's defaults. */
bool cli_runs_as_perf(void);

/* Calls the handler for each option, and sets *words to the index of the first other word. */
int cli_parse(const struct cli_syntax *syntax, int argc, char **argv, cli_handler *handle,
              void *context, int *words, struct tally_error *err);

int cli_number(const struct cli_option *option, const char *text, uint64_t least, uint64_t most,
               uint64_t *value, struct tally_error *err);
/* The value of the option's choice with that name, in either letter case. */
int cli_choose(const struct cli_option *option, const char *text, unsigned *value,
               struct tally_error *err);
/* A number from 0 to `most`, with or without its unit. */
bool cli_amount(const char *text, char unit, double most, double *amount);
/* A positive whole number with its unit: B, K, M or G. */
bool cli_size(const char *text, uint64_t *bytes);
/* From 0 to 100, with or without its sign. */
int cli_percent(const struct cli_option *option, const char *text, double *percent,
                struct tally_error *err);
extern const struct cli_choice cli_text_or_json[];
/* Rows for a command's table of options, and their handler, whose context is a bool for JSON. */
// clang-format off
#define FORMAT_OPTIONS \
    {.help = "Options"}, \
    {CLI_LONG_ONLY, "format", "FORMAT", .choices = cli_text_or_json}, \
    {'j', "json", NULL, "the same as --format json"}
// clang-format on
cli_handler cli_take_format;
/* cli_parse() for a command whose one option is --format. */
int cli_parse_format(struct cli_syntax syntax, int argc, char **argv, bool *json, int *words,
                     struct tally_error *err);

/*
 * Prints the error, with the place in `events` if it has one, and returns 125. It needs no memory.
 */
int cli_fail(const struct tally_error *err, const char *events);
/* Writes a command's whole output to the file, or with NULL or "-" to stdout. */
int cli_write(const char *path, const struct buf *out, struct tally_error *err);
/* Writes to stdout, and returns the exit status. */
int cli_print(const struct buf *text);

int command_stat(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_record(int argc, char **argv);
int command_why(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_latency(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_script(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_evlist(int argc, char **argv);
int command_buildid_list(int argc, char **argv);
int command_top(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_list(int argc, char **argv);
int command_doctor(int argc, char **argv);
