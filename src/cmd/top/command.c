#include "base/bounds.h"
#include "base/text.h"
#include "cmd/cli/input_options.h"
#include "cmd/cli/sampling_options.h"
#include "cmd/top/top.h"

enum {
    OPT_WINDOW = OPT_AFTER_SAMPLING,
    OPT_REFRESHES,
    OPT_TUI,
    OPT_CHILDREN,
    OPT_NO_CHILDREN,
    OPT_PERCENT_LIMIT,
};

enum {
    DEFAULT_WINDOW = 10,
    PERFS_DELAY = 2,
};

static const struct cli_option options[] = {
    SAMPLING_OPTIONS,
    {'K', "hide_kernel_symbols"},
    {'U', "hide_user_symbols"},
    {.help = "Target (by default the command; with none, every CPU)"},
    TARGET_OPTIONS,
    USER_OPTION,
    {.help = "Refreshing"},
    {'d', "delay", "SECS", "between refreshes; by default 1, as perf 2"},
    {OPT_WINDOW, "window", "N", "show the samples of the last N refreshes; by default 10"},
    {'z', "zero", NULL, "the same as --window 1"},
    {OPT_REFRESHES, "refreshes", "N", "stop after N refreshes, and end the command"},
    {.help = "Showing"},
    {'b', "stdio", NULL, "print tables, even on a terminal"},
    {'s', "sort", "KEY,...", "tables in perf's layout, by comm, pid, tid, cpu, dso or sym"},
    {'E', "entries", "N", "list N functions; by default 20 in a table"},
    {OPT_PERCENT_LIMIT, "percent-limit", "N", "leave out what has less than N%"},
    {OPT_NO_CHILDREN, "no-children", NULL, "no totals in the list of functions"},
    {OPT_FULL_NAMES, "full-names", NULL, "keep parameters and template arguments"},
    FOLD_KERNEL_OPTION,
    PLUMBING_OPTION,
    {OPT_CHILDREN, "children"},
    {OPT_TUI, "tui"},
    {'n', "show-nr-samples"},
    {.help = "Only these samples"},
    {OPT_FILTERS + FILTER_COMMS, "comms", "NAME,...", "of threads with these names"},
    {OPT_FILTERS + FILTER_FILES, "dsos", "FILE,...", "running in these binaries"},
    {OPT_FILTERS + FILTER_SYMBOLS, "symbols", "NAME,...", "running in these functions"},
};

static const struct cli_syntax syntax = {
    .command = "top",
    .usage = "usage: tally top [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
             "Shows where the time is going now: on a terminal in a browser, elsewhere as "
             "tables.\n",
    .examples = "  tally top                       the whole machine\n"
                "  tally top -p 1234               a running process\n"
                "  tally top --wall ./client       a command, and where it waits\n"
                "  tally top -z --refreshes 5 >log five tables of one second each\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

struct top_command {
    struct setup setup;
    struct input_options input;
    struct top_options top;
};

static int take_delay(const char *text, uint64_t *ns, struct tally_error *err)
{
    double seconds;
    if (!text_to_double(text, &seconds) || !(seconds >= 0.1 && seconds <= LIMIT_TOP_DELAY))
        return error_set(err, EINVAL, "--delay takes a number from 0.1 to %d, not '%.100s'",
                         LIMIT_TOP_DELAY, text);
    *ns = (uint64_t)(seconds * NS_PER_SEC);
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct top_command *command = context;
    struct top_options *top = &command->top;
    switch (option->id) {
    case 'd':
        return take_delay(text, &top->delay_ns, err);
    case OPT_WINDOW:
        return cli_number(option, text, 1, LIMIT_TOP_WINDOW, &top->window, err);
    case 'z':
        top->window = 1;
        return 0;
    case OPT_REFRESHES:
        return cli_number(option, text, 1, UINT32_MAX, &top->refreshes, err);
    case 'b':
    case OPT_TUI:
        top->batch = option->id == 'b';
        return 0;
    case 's':
        return keys_parse(&top->keys, text, err);
    case 'E':
        return cli_number(option, text, 1, UINT32_MAX, &top->entries, err);
    case OPT_PERCENT_LIMIT:
        return cli_percent(option, text, &top->browse.percent_limit, err);
    case OPT_CHILDREN:
    case OPT_NO_CHILDREN:
        top->browse.no_children = option->id == OPT_NO_CHILDREN;
        return 0;
    case 'n':
        return 0;
    case 'K':
    case 'U':
        return sampling_handle(
            &command->setup,
            &(struct cli_option){option->id == 'K' ? OPT_ALL_USER : OPT_ALL_KERNEL, option->name},
            text, err);
    default:
        if (option->id >= OPT_SYMFS && option->id < OPT_FILTERS + FILTER_KINDS)
            return input_handle(&command->input, option, text, err);
        return sampling_handle(&command->setup, option, text, err);
    }
}

int command_top(int argc, char **argv)
{
    struct tally_error err;
    struct top_command command = {.top = {.delay_ns = NS_PER_SEC, .window = DEFAULT_WINDOW}};
    struct setup *setup = &command.setup;
    sampling_init(setup, argv);
    if (cli_runs_as_perf())
        command.top.delay_ns = PERFS_DELAY * NS_PER_SEC;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &command, &words, &err);
    int status = rc < 0 ? cli_fail(&err, NULL) : 0;
    if (rc == 0) {
        setup->selection.argv = words < argc ? argv + words : NULL;
        command.top.replay = &command.input.replay;
        command.top.keep = command.input.keep | keys_keep(&command.top.keys);
        command.top.batch |= command.top.keys.len > 0;
        setup->cpus = keys_have(&command.top.keys, KEY_CPU);
        if (top_run(setup, &command.top, &status, &err) < 0)
            cli_fail(&err, setup->selection.failed_text);
    }
    input_fini(&command.input);
    setup_fini(setup);
    return status;
}
