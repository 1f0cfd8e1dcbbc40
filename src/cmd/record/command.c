#include <stdio.h>

#include "base/text.h"
#include "cmd/cli/sampling_options.h"
#include "cmd/record/request.h"
#include "sys/file.h"

enum {
    OPT_SAMPLE_CPU = OPT_AFTER_SAMPLING,
    OPT_PHYS_DATA,
    OPT_MEM,
    OPT_MEM_TYPE,
    OPT_LDLAT,
    OPT_ALLOC,
    OPT_CONTROL,
    OPT_SWITCH_EVENTS,
    OPT_USER_CALLCHAINS,
    OPT_KERNEL_CALLCHAINS,
    OPT_STRICT_FREQ,
    OPT_ONLY_THREADS,
    OPT_SYNTH,
    OPT_COMPRESS,
    OPT_SWITCH_OUTPUT,
    OPT_SWITCH_MAX_FILES,
    OPT_TIMESTAMP_FILENAME,
    OPT_MAX_SIZE,
    OPT_OVERWRITE,
    OPT_DRY_RUN,
    OPT_OFF_CPU,
    OPT_NEEDLESS,
    OPT_NEEDLESS_OPTIONAL,
    OPT_NEEDLESS_VALUE,
};

enum {
    HIGHEST_LEVEL = 22 /* zstd's */
};

/* tally records no cgroups, so for them there is nothing to make up. */
static const struct cli_choice syntheses[] = {
    {"all", SYNTHESIZE_ALL},    {"mmap", SYNTHESIZE_ALL},       {"task", SYNTHESIZE_NAMES},
    {"no", SYNTHESIZE_NOTHING}, {"cgroup", SYNTHESIZE_NOTHING}, {0}};

static const struct cli_choice access_types[] = {
    {"load", ACCESS_LOADS}, {"store", ACCESS_STORES}, {0}};

static const struct cli_option options[] = {
    SAMPLING_OPTIONS,
    {OPT_SAMPLE_CPU, "sample-cpu", NULL, "record the CPU of each sample too"},
    {OPT_USER_CALLCHAINS, "user-callchains", NULL, "only the user's frames in stacks"},
    {OPT_KERNEL_CALLCHAINS, "kernel-callchains", NULL, "only the kernel's frames in stacks"},
    {OPT_STRICT_FREQ, "strict-freq", NULL, "fail if the kernel does not allow the rate of -F"},
    {OPT_SWITCH_EVENTS, "switch-events", NULL, "record each context switch too"},
    {'s', "stat", NULL, "record each thread's counts when it exits"},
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
    USER_OPTION,
    {OPT_ONLY_THREADS, "per-thread", NULL, "the same as -i"},
    {OPT_SYNTH, "synth", "WHAT", "of tasks that run already: all, task (only names) or no"},
    {.help = "Running"},
    {'D', "delay", "MS", "start sampling after MS; -1 waits for --control"},
    {OPT_CONTROL, "control", "SPEC", "take enable, disable and stop on fifo:CTL[,ACK] or fd:N[,M]"},
    {OPT_DRY_RUN, "dry-run", NULL, "check the options and the events, and run nothing"},
    {.help = "Output"},
    {'o', "output", "FILE", "by default perf.data; - is stdout; %h, %p and %r as in stat"},
    {'z', "compression-level", "[=N]", "compress with zstd; =N is the level, by default 1"},
    {OPT_COMPRESS, "compress", NULL, "the same as -z"},
    {'v', "verbose", NULL, "print the events and the sampler at the start"},
    {'q', "quiet", NULL, "print nothing but errors"},
    {.help = "Long recordings"},
    {OPT_OVERWRITE, "overwrite", NULL, "keep only the latest samples, in memory until the end"},
    {OPT_MAX_SIZE, "max-size", "SIZE",
     "stop and end the command at this size; with --overwrite, keep this much"},
    {OPT_SWITCH_OUTPUT, "switch-output", "[=WHEN]",
     "a new file at SIGUSR2, and with =100M or =30s that often"},
    {OPT_SWITCH_MAX_FILES, "switch-max-files", "N", "keep only the latest N of those files"},
    {OPT_TIMESTAMP_FILENAME, "timestamp-filename", NULL, "add the time to a finished file's name"},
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
    {OPT_NEEDLESS, "sample-identifier"},
    {OPT_NEEDLESS, "timestamp-boundary"},
    {OPT_NEEDLESS, "tail-synthesize"},
    {OPT_OFF_CPU, "off-cpu"},
    /* And for how perf gets the records into its file. */
    {OPT_NEEDLESS, "no-buffering"},
    {OPT_NEEDLESS_OPTIONAL, "aio", "[=N]"},
    {OPT_NEEDLESS_OPTIONAL, "threads", "[=SPEC]"},
    {OPT_NEEDLESS_VALUE, "affinity", "MODE"},
    {OPT_NEEDLESS_VALUE, "mmap-flush", "SIZE"},
    {OPT_NEEDLESS_VALUE, "proc-map-timeout", "MS"},
    {OPT_NEEDLESS_VALUE, "num-thread-synthesize", "N"},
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

static int set_synthesis(struct setup *setup, const char *list, struct tally_error *err)
{
    const struct cli_option option = {.name = "synth", .choices = syntheses};
    setup->synthesis = SYNTHESIZE_NOTHING;
    for (const char *at = list;; at++) {
        char word[32];
        unsigned value;
        snprintf(word, sizeof word, "%.*s", (int)strcspn(at, ","), at);
        TRY(cli_choose(&option, word, &value, err));
        setup->synthesis = (enum synthesis)min_u64(setup->synthesis, value);
        if (!(at = strchr(at, ',')))
            return 0;
    }
}

/* The options about what a recording holds. */
static int handle_sampling(struct setup *setup, const struct cli_option *option, const char *text,
                           struct tally_error *err)
{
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
        sampling_keep_stacks(setup);
        return 0;
    case OPT_SAMPLE_CPU:
        setup->cpus = true;
        return 0;
    case OPT_USER_CALLCHAINS:
    case OPT_KERNEL_CALLCHAINS:
        setup->stack_levels |= option->id == OPT_USER_CALLCHAINS ? MOD_USER : MOD_KERNEL;
        return 0;
    case OPT_STRICT_FREQ:
        setup->strict_frequency = true;
        return 0;
    case OPT_SWITCH_EVENTS:
        setup->switch_events = true;
        return 0;
    case 's':
        setup->thread_counts = true;
        return 0;
    case OPT_SYNTH:
        return set_synthesis(setup, text, err);
    case OPT_OFF_CPU:
        setup->waiting_name = cli_runs_as_perf() ? "offcpu-time" : NULL;
        return sampling_handle(setup, &(struct cli_option){OPT_WALL}, text, err);
    case 'k':
        if (!is_monotonic(text))
            return error_set(err, EINVAL, "--clockid can only be monotonic, not '%.100s'", text);
        return 0;
    default:
        return sampling_handle(setup, option, text, err);
    }
}

static int handle_policy(struct output_policy *policy, const struct cli_option *option,
                         const char *text, struct tally_error *err)
{
    policy->overwrites |= option->id == OPT_OVERWRITE;
    policy->stamps_names |= option->id == OPT_TIMESTAMP_FILENAME;
    if (option->id == OPT_SWITCH_OUTPUT)
        return switch_option_parse(policy, text, err);
    if (option->id == OPT_SWITCH_MAX_FILES)
        return cli_number(option, text, 1, UINT32_MAX, &policy->most_files, err);
    if (option->id == OPT_MAX_SIZE && !cli_size(text, &policy->most_bytes))
        return error_set(err, EINVAL,
                         "--max-size takes a size in B, K, M or G, such as 100M, not '%.100s'",
                         text);
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct record_request *request = context;
    struct setup *setup = &request->setup;
    switch (option->id) {
    case OPT_SWITCH_OUTPUT ... OPT_OVERWRITE:
        setup->catches_request = true;
        return handle_policy(&setup->policy, option, text, err);
    case 'v':
        request->verbose = true;
        return 0;
    case OPT_DRY_RUN:
        request->dry_run = true;
        return 0;
    case 'D':
        return delay_option_parse(option, text, &setup->delay_ms, err);
    case OPT_CONTROL:
        setup->control = text;
        return 0;
    case OPT_ONLY_THREADS:
        setup->selection.no_inherit = true;
        return 0;
    case 'o':
        setup->output = text;
        return 0;
    case 'z':
    case OPT_COMPRESS:
        setup->compression = 1;
        return text ? cli_number(option, text, 0, HIGHEST_LEVEL, &setup->compression, err) : 0;
    case 'q':
        setup->quiet = true;
        return 0;
    default:
        return handle_sampling(setup, option, text, err);
    }
}

static void take_perfs_defaults(struct setup *setup)
{
    if (!setup->output && fd_is_pipe(STDOUT_FILENO))
        setup->output = "-";
    setup->catches_request = true;
    /* perf's way to ask --off-cpu for nothing else. */
    struct event_option *events = setup->selection.event_options.items;
    if (setup->wall && setup->selection.event_options.len == 1 && events->kind == EVENT_LIST &&
        streq(events->text, "dummy"))
        setup->selection.event_options.len = 0;
}

static int parse(struct record_request *request, int argc, char **argv, struct tally_error *err)
{
    struct setup *setup = &request->setup;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, request, &words, err);
    if (rc)
        return rc;
    setup->selection.argv = words < argc ? argv + words : NULL;
    if (cli_runs_as_perf())
        take_perfs_defaults(setup);
    if (setup->alloc && (setup->switch_events || setup->thread_counts))
        return error_set(err, EINVAL, "--alloc opens no perf events, so %s cannot work",
                         setup->switch_events ? "--switch-events" : "--stat");
    return control_check_delay(setup->delay_ms, setup->control, err);
}

int command_record(int argc, char **argv)
{
    struct tally_error err;
    struct record_request request = {0};
    sampling_init(&request.setup, argv);
    int rc = parse(&request, argc, argv, &err);
    int status = rc < 0 ? cli_fail(&err, NULL) : rc ? 0 : record_run(&request);
    setup_fini(&request.setup);
    return status;
}
