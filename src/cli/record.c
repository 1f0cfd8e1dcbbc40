#include "base/text.h"
#include "cli/stat_options.h"
#include "record/session.h"
#include "ring/ring.h"

enum {
    OPT_CALL_GRAPH = OPT_OTHER_COMMANDS,
    OPT_WALL,
    MOST_RING_BYTES = 1 << 30,
};

static const struct cli_option options[] = {
    {.help = "Sampling"},
    {'e', "event", "LIST", "events to sample; by default cycles, or else cpu-clock"},
    {OPT_FILTER, "filter", "EXPR", "filter for the tracepoints of the -e before it"},
    {'F', "freq", "HZ", "samples a second, or 'max'; by default 999"},
    {'c', "count", "PERIOD", "a sample every PERIOD events"},
    {OPT_WALL, "wall", NULL, "also the time spent waiting and preempted"},
    {OPT_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (the default), fp or none"},
    {'g', "stacks", NULL, "call stacks, which are on by default"},
    {'d', "data", NULL, "record the data address too"},
    {OPT_ALL_USER, "all-user", NULL, "sample in user mode only"},
    {OPT_ALL_KERNEL, "all-kernel", NULL, "sample in the kernel only"},
    {.help = "Target (by default the command, with its threads and descendants)"},
    {'i', "no-inherit", NULL, "leave out the tasks that the target starts"},
    {'p', "pid", "PID,...", "running processes"},
    {'t', "tid", "TID,...", "running threads"},
    {'a', "all-cpus", NULL, "every CPU"},
    {'C', "cpu", "LIST", "these CPUs, such as 0,2-3"},
    {'G', "cgroup", "NAME,...", "one cgroup for all the events, or one for each"},
    {.help = "Running"},
    {'D', "delay", "MS", "start sampling after MS; -1 waits for --control"},
    {OPT_CONTROL, "control", "SPEC", "take enable, disable and stop on fifo:CTL[,ACK] or fd:N[,M]"},
    {'m', "mmap-pages", "N", "each CPU's ring, in pages or with K or M"},
    {.help = "Output"},
    {'o', "output", "FILE", "by default perf.data; - is stdout; %h, %p and %r as in stat"},
    {'z', "compress", NULL, "compress with zstd"},
    {'q', "quiet", NULL, "print nothing but errors"},
    /* perf's flags for what tally does anyway. */
    {'N', "no-buildid-cache"},
    {'B', "no-buildid"},
    {'T', "timestamp"},
    {'P', "period"},
};

static const struct cli_syntax syntax = {
    .command = "record",
    .usage = "usage: tally record [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
             "Samples a command, running tasks, CPUs or a cgroup into perf.data, with whole call "
             "stacks.\n"
             "Programs need no frame pointers and no debug information.\n",
    .examples = "  tally record make && tally report       where the CPU time goes\n"
                "  tally record --wall ./client            and where it waits\n"
                "  tally record -p 1234 sleep 10           a running process, for ten seconds\n"
                "  tally record -e page-faults -c 1 ls     every page fault\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

static int set_call_graph(struct setup *setup, const struct cli_option *option, const char *text,
                          struct tally_error *err)
{
    const char *size = after_prefix(text, "dwarf,");
    uint64_t bytes = 0;
    if (size)
        TRY(cli_number(option, size, 512, UINT16_MAX + 1, &bytes, err));
    setup->stack_bytes = bytes;
    if (size || streq(text, "dwarf"))
        setup->stacks = STACKS_UNWOUND;
    else if (streq(text, "fp"))
        setup->stacks = STACKS_BY_FRAME_POINTER;
    else if (streq(text, "none") || streq(text, "no"))
        setup->stacks = STACKS_NONE;
    else
        return error_set(err, EINVAL, "--call-graph is dwarf[,BYTES], fp or none, not '%.100s'",
                         text);
    return 0;
}

static int set_pages(struct setup *setup, const char *text, struct tally_error *err)
{
    char *unit;
    uint64_t count = strtoull(text, &unit, 10);
    uint64_t each = !*unit                 ? ring_page_size()
                    : text_same(unit, "K") ? 1 << 10
                    : text_same(unit, "M") ? 1 << 20
                                           : 0;
    if (!each || !count || count > MOST_RING_BYTES / each)
        return error_set(
            err, EINVAL,
            "-m takes a number of pages, or a size such as 512K, up to 1024M; not '%.100s'", text);
    /* As perf does, round up to a power of two. */
    for (setup->pages = 1; setup->pages * ring_page_size() < count * each;)
        setup->pages *= 2;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct setup *setup = context;
    setup->wall |= option->id == OPT_WALL;
    setup->addresses |= option->id == 'd';
    setup->compress |= option->id == 'z';
    switch (option->id) {
    case 'F':
        setup->frequency = UINT64_MAX;
        return streq(text, "max") ? 0
                                  : cli_number(option, text, 1, UINT32_MAX, &setup->frequency, err);
    case 'c':
        return cli_number(option, text, 1, INT64_MAX, &setup->period, err);
    case 'm':
        return set_pages(setup, text, err);
    case OPT_CALL_GRAPH:
        return set_call_graph(setup, option, text, err);
    default:
        /* These letters mean something else to stat. */
        if (option->id < CLI_LONG_ONLY && strchr("gdzNBTP", option->id))
            return 0;
        return stat_options_handle(&setup->request, option, text, err);
    }
}

int command_record(int argc, char **argv)
{
    struct tally_error err;
    GUARD(setup_fini) struct setup setup;
    setup_init(&setup);
    setup.command_line = argv - 1;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &setup, &words, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    stat_options_finish(&setup.request, words < argc ? argv + words : NULL);
    int status;
    if (record_run(&setup, &status, &err) < 0)
        cli_fail(&err, setup.request.failed_text);
    return status;
}
