#include "base/text.h"
#include "cmd/cli/selection_options.h"
#include "cmd/compare/compare.h"

enum {
    OPT_BUDGET = CLI_LONG_ONLY,
    OPT_PRECISION,
    OPT_PREPARE,
    OPT_IGNORE_FAILURE,
    OPT_SHELL,
    OPT_SHOW_OUTPUT,
    OPT_FORMAT,
    OPT_FAIL_ABOVE,
    OPT_SAVE,
    OPT_BASELINE,
};

static const struct cli_choice format_names[] = {
    {"text", COMPARE_TEXT},
    {"json", COMPARE_JSON},
    {"markdown", COMPARE_MARKDOWN},
    {0},
};

static const struct cli_option options[] = {
    {.help = "What to compare, beside wall-time, cpu-time and peak-memory"},
    {'e', "event", "LIST", "by default page-faults, cycles and instructions"},
    METRIC_OPTIONS,
    {.help = "Runs"},
    {'r', "repeat", "N", "run each command N times"},
    {'r', "runs", "N"},
    {OPT_PRECISION, "precision", "N%", "without -r, stop within N% of each ratio; by default 1"},
    {OPT_BUDGET, "budget", "SECONDS", "or stop after this long; by default 10"},
    {'w', "warmup", "N", "runs of each that are not measured; by default 1"},
    {OPT_PREPARE, "prepare", "LINE", "a line of shell to run before each run"},
    {OPT_SHELL, "shell", NULL, "run the commands with /bin/sh"},
    {OPT_IGNORE_FAILURE, "ignore-failure", NULL, "go on when a run fails"},
    {OPT_SHOW_OUTPUT, "show-output", NULL, "pass the commands' output to stderr"},
    {.help = "Output (to stdout by default)"},
    {OPT_FORMAT, "format", "FORMAT", .choices = format_names},
    {'o', "output", "FILE", "write to FILE"},
    {.help = "In CI"},
    {OPT_FAIL_ABOVE, "fail-above", "EVENT=N%", "exit 1 if the interval shows a rise above N%"},
    {OPT_SAVE, "save", "FILE", "store the result"},
    {OPT_BASELINE, "baseline", "FILE", "compare with a stored result"},
};

static const struct cli_syntax syntax = {
    .command = "compare",
    .usage = "usage: tally compare [OPTION]... 'COMMAND'...\n\n"
             "Runs the commands in turn, many times, and tells how each differs from the first.\n",
    .examples = "  tally compare 'gzip -1 -c big' 'gzip -9 -c big'\n"
                "  tally compare --fail-above instructions=1% ./old ./new\n"
                "  tally compare --save base.json ./bench\n"
                "  tally compare --baseline base.json ./bench\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

#define LARGEST_AMOUNT 1e9

static int add_gate(struct comparison *comparison, const char *text, struct tally_error *err)
{
    const char *equals = strrchr(text, '='); /* an event's terms have them too */
    struct gate gate = {0};
    if (!equals || equals == text || !cli_amount(equals + 1, '%', LARGEST_AMOUNT, &gate.percent))
        return error_set_hint(err, EINVAL, "as in --fail-above instructions=0.5%",
                              "--fail-above takes EVENT=N%%, not '%.100s'", text);
    gate.name = arena_strndup(&comparison->arena, text, (size_t)(equals - text));
    return vec_push(&comparison->gates, gate) < 0 ? error_oom(err) : 0;
}

static int set_budget(struct run_limits *limits, const char *text, struct tally_error *err)
{
    double seconds;
    if (!cli_amount(text, 's', LARGEST_AMOUNT, &seconds) || seconds == 0)
        return error_set(err, EINVAL, "--budget takes seconds, such as 30 or 0.5, not '%.100s'",
                         text);
    limits->budget_ns = (uint64_t)(seconds * NS_PER_SEC);
    limits->least_runs = 2;
    return 0;
}

static int set_precision(struct run_limits *limits, const char *text, struct tally_error *err)
{
    double percent;
    if (!cli_amount(text, '%', LARGEST_AMOUNT, &percent) || percent == 0)
        return error_set(err, EINVAL, "--precision takes a percentage above 0, not '%.100s'", text);
    limits->precision = percent / 100;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct compare *compare = context;
    switch (option->id) {
    case 'e':
        return vec_push(&compare->events, text) < 0 ? error_oom(err) : 0;
    case 'r':
        return cli_number(option, text, 2, LIMIT_COMPARE_RUNS, &compare->limits.runs, err);
    case 'w':
        return cli_number(option, text, 0, LIMIT_COMPARE_RUNS, &compare->limits.warmups, err);
    case OPT_PREPARE:
        return vec_push(&compare->prepares, text) < 0 ? error_oom(err) : 0;
    case OPT_PRECISION:
        return set_precision(&compare->limits, text, err);
    case OPT_BUDGET:
        return set_budget(&compare->limits, text, err);
    case OPT_FORMAT:
        return cli_choose(option, text, &compare->format, err);
    case OPT_FAIL_ABOVE:
        return add_gate(&compare->comparison, text, err);
    case OPT_IGNORE_FAILURE:
        compare->limits.ignore_failure = true;
        break;
    case OPT_SHELL:
        compare->shell = true;
        break;
    case OPT_SHOW_OUTPUT:
        compare->show_output = true;
        break;
    case 'o':
        compare->output = streq(text, "-") ? NULL : text;
        break;
    case OPT_SAVE:
        compare->save = text;
        break;
    case OPT_BASELINE:
        compare->comparison.baseline = text;
        break;
    default:
        return metric_options_handle(&compare->metric_options, &compare->tables, option, text, err);
    }
    return 0;
}

int command_compare(int argc, char **argv)
{
    struct tally_error err;
    GUARD(compare_fini) struct compare compare;
    compare_init(&compare);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &compare, &words, &err);
    if (rc == CLI_HELPED)
        return 0;
    compare.lines = argv + words;
    compare.line_count = (size_t)(argc - words);
    if (rc == 0)
        rc = compare_run(&compare, &err);
    if (rc < 0) {
        cli_fail(&err, compare.selection.failed_text);
        buf_write(&compare.errors, STDERR_FILENO);
    }
    return compare.status;
}
