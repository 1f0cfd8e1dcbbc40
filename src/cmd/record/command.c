#include <inttypes.h>

#include "base/text.h"
#include "cmd/cli/sampling_options.h"
#include "io/sink.h"
#include "model/profile/trust.h"
#include "target/launch/control.h"
#include "trace/recorder/session.h"

enum {
    OPT_SAMPLE_CPU = OPT_AFTER_SAMPLING,
    OPT_PHYS_DATA,
    OPT_MEM,
    OPT_MEM_TYPE,
    OPT_LDLAT,
    OPT_ALLOC,
    OPT_CONTROL,
    OPT_NEEDLESS,
};

static const struct cli_choice access_types[] = {
    {"load", ACCESS_LOADS}, {"store", ACCESS_STORES}, {0}};

static const struct cli_option options[] = {
    SAMPLING_OPTIONS,
    {OPT_SAMPLE_CPU, "sample-cpu", NULL, "record the CPU of each sample too"},
    {OPT_ALLOC, "alloc", NULL, "sample bytes allocated, and bytes live at the end"},
    {.help = "Branches and memory"},
    {'b', "branch-any", NULL, "record the last branches taken before each sample"},
    {'j', "branch-filter", "KIND,...", "only such branches, as in any_call,u"},
    {OPT_MEM, "mem", NULL, "sample loads and stores, with -d and -W"},
    {OPT_MEM_TYPE, "mem-type", "TYPE", .choices = access_types},
    {OPT_LDLAT, "ldlat", "CYCLES", "only loads slower than this; by default 30"},
    {'d', "data", NULL, "record the data address and its source too"},
    {'W', "weight", NULL, "record the latency too"},
    {OPT_PHYS_DATA, "phys-data", NULL, "record the physical address too"},
    {.help = "Target (by default the command, with its threads and descendants)"},
    TARGET_OPTIONS,
    {.help = "Running"},
    {'D', "delay", "MS", "start sampling after MS; -1 waits for --control"},
    {OPT_CONTROL, "control", "SPEC", "take enable, disable and stop on fifo:CTL[,ACK] or fd:N[,M]"},
    {.help = "Output"},
    {'o', "output", "FILE", "by default perf.data; - is stdout; %h, %p and %r as in stat"},
    {'z', "compress", NULL, "compress with zstd"},
    {'q', "quiet", NULL, "print nothing but errors"},
    /* perf's flags for what tally does anyway. */
    {'N', "no-buildid-cache"},
    {'B', "no-buildid"},
    {'T', "timestamp"},
    {'P', "period"},
    {'R', "raw-samples"},
    {'k', "clockid", "CLOCK"},
    {OPT_NEEDLESS, "buildid-all"},
    {OPT_NEEDLESS, "buildid-mmap"},
    {OPT_NEEDLESS, "no-bpf-event"},
    {OPT_WALL, "off-cpu"},
};

static const struct cli_syntax syntax = {
    .command = "record",
    .usage = "usage: tally record [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
             "Samples a command, running tasks, CPUs or a cgroup into perf.data, with whole call "
             "stacks.\n"
             "Programs need no frame pointers and no debug information.\n",
    .examples = "  tally record make && tally report       where the CPU time goes\n"
                "  tally record --wall ./client            and where it waits\n"
                "  tally record --alloc ./server           what it allocates, and what it leaks\n"
                "  tally record -p 1234 sleep 10           a running process, for ten seconds\n"
                "  tally record -e page-faults -c 1 ls     every page fault\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

/* Runtimes that write a jitdump tell their users to ask for this clock. */
static bool is_monotonic(const char *clock)
{
    const char *name = text_after(clock, "CLOCK_") ?: clock;
    return streq(clock, "1") || text_same(name, "mono") || text_same(name, "monotonic");
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct setup *setup = context;
    struct hardware_request *hardware = &setup->hardware;
    switch (option->id) {
    case 'b':
    case 'j':
        return hardware_parse_branches(hardware, option->id == 'j' ? text : "any", err);
    case OPT_MEM:
        hardware->accesses = hardware->accesses ?: ACCESS_LOADS | ACCESS_STORES;
        return 0;
    case OPT_MEM_TYPE:
        return cli_choose(option, text, &hardware->accesses, err);
    case OPT_LDLAT:
        return cli_number(option, text, 3, UINT16_MAX, &hardware->least_latency, err);
    case 'W':
        hardware->weights = true;
        return 0;
    case OPT_PHYS_DATA:
        hardware->phys_addresses = true;
        return 0;
    case 'd':
        setup->addresses = true;
        return 0;
    case OPT_ALLOC:
        setup->alloc = true;
        return 0;
    case OPT_SAMPLE_CPU:
        setup->cpus = true;
        return 0;
    case 'D':
        return delay_option_parse(option, text, &setup->delay_ms, err);
    case OPT_CONTROL:
        setup->control = text;
        return 0;
    case 'o':
        setup->output = text;
        return 0;
    case 'z':
        setup->compress = true;
        return 0;
    case 'q':
        setup->quiet = true;
        return 0;
    case 'k':
        if (!is_monotonic(text))
            return error_set(err, EINVAL, "--clockid can only be monotonic, not '%.100s'", text);
        return 0;
    default:
        return sampling_handle(setup, option, text, err);
    }
}

static int print_summary(const struct recording *recording, struct tally_error *err)
{
    const struct record_sink *sink = &recording->recorder.sink;
    const struct writer *writer = &recording->writer;
    if (recording->notes.arena.failed)
        return error_oom(err);
    vec_each(line, &recording->notes.lines)
        say("tally: note: %s", *line);
    GUARD(buf_fini) struct buf trust = {0};
    trust_describe(sink->stacks, sink->lost, sink->throttled, &trust);
    if (trust.failed)
        return error_oom(err);
    if (!writer->failure)
        say("[ tally record: %" PRIu64 " sample%s%s%s; wrote %.3f MB to %s ]", sink->samples,
            plural(sink->samples), trust.len ? "; " : "", buf_text(&trust),
            (double)writer->bytes / 1e6,
            streq(buf_text(&writer->path), "-") ? "standard output" : buf_text(&writer->path));
    return 0;
}

static int record(struct recording *recording, struct setup *setup, struct tally_error *err)
{
    int rc = recording_run(recording, setup, err);
    if (!recording->end)
        return rc == RECORDING_INTERRUPTED ? 0 : rc;
    int printed = setup->quiet ? 0 : print_summary(recording, rc ? NULL : err);
    if (rc || printed)
        recording->status = EXIT_TALLY_FAILED;
    return rc ?: printed;
}

int command_record(int argc, char **argv)
{
    struct tally_error err;
    GUARD(setup_fini) struct setup setup;
    setup_init(&setup);
    setup.command_line = argv - 1;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &setup, &words, &err);
    if (rc == 0)
        rc = control_check_delay(setup.delay_ms, setup.control, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    setup.selection.argv = words < argc ? argv + words : NULL;
    struct recording recording;
    rc = record(&recording, &setup, &err);
    int closed = recording_close(&recording, rc ? NULL : &err);
    if (rc || closed)
        cli_fail(&err, setup.selection.failed_text);
    return recording.status;
}
