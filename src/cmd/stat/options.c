#include "cmd/stat/options.h"

#include <getopt.h>

#include "base/bounds.h"
#include "base/text.h"
#include "cmd/cli/selection_options.h"
#include "target/launch/unfollowed.h"

enum {
    OPT_STRICT = CLI_LONG_ONLY,
    OPT_NO_MULTIPLEX,
    OPT_METRIC_ONLY,
    OPT_REGIONS,
    OPT_INTERVAL_COUNT,
    OPT_INTERVAL_CLEAR,
    OPT_SUMMARY,
    OPT_NO_CSV_SUMMARY,
    OPT_TABLE,
    OPT_TIMEOUT,
    OPT_CONTROL,
    OPT_PRE,
    OPT_POST,
    OPT_FORMAT,
    OPT_APPEND,
    OPT_LOG_FD,
    OPT_NO_BIG_NUM,
    OPT_NO_SCALE,
    OPT_SCALE,
    OPT_HYBRID_MERGE,
    OPT_BPF_COUNTERS,
    OPT_PFM_EVENTS,
    OPT_CPU_TYPE,
};

static const struct cli_choice formats[] = {
    {"text", FORMAT_TEXT}, {"csv", FORMAT_CSV}, {"json", FORMAT_JSON}, {0}};

static const struct cli_option options[] = {
    EVENT_OPTIONS,
    {'n', "null", NULL, "count nothing, and give only the times"},
    {'g', "group", NULL, "put all the events in one group"},
    {OPT_CPU_TYPE, "cputype", "PMU", "count on one kind of core, such as atom"},
    {OPT_STRICT, "strict", NULL, "exit with 125 if an event is missing or substituted"},
    METRIC_OPTIONS,
    {OPT_METRIC_ONLY, "metric-only", NULL, "print no counts, and the metrics side by side"},
    {.help = "Target (by default the command, with its threads and descendants)"},
    TARGET_OPTIONS,
    {OPT_EACH_CGROUP, "for-each-cgroup", "LIST", "every event in each cgroup; names or patterns"},
    BREAKDOWN_OPTIONS("a row"),
    {OPT_PER_CLUSTER, "per-cluster", NULL, "a row for each cluster of cores"},
    {OPT_PER_CACHE, "per-cache", "[=LEVEL]",
     "a row for each cache, such as L2; by default the last"},
    {OPT_PER_THREAD, "per-thread", NULL, "a row for each thread, those that exited too"},
    {OPT_PER_PROCESS, "per-process", NULL, "a row for each process; either with -A is a matrix"},
    {OPT_REGIONS, "regions", NULL, "also show the command's tally_region_begin/end regions"},
    {.help = "Running"},
    {'I', "interval-print", "MS", "print the change every MS milliseconds"},
    {OPT_INTERVAL_COUNT, "interval-count", "N", "stop after N intervals"},
    {OPT_INTERVAL_CLEAR, "interval-clear", NULL, "clear the screen before each interval"},
    {OPT_SUMMARY, "summary", NULL, "print the totals after the intervals"},
    {OPT_NO_CSV_SUMMARY, "no-csv-summary", NULL, "leave the field 'summary' out of those in CSV"},
    {'r', "repeat", "N", "run N times (0: until Ctrl-C); give means and spread"},
    {OPT_NO_MULTIPLEX, "no-multiplex", NULL,
     "run as often as it takes to count each event in full"},
    {OPT_TABLE, "table", NULL, "list each run's time"},
    {'D', "delay", "MS", "start counting after MS; -1 waits for --control"},
    {OPT_TIMEOUT, "timeout", "MS", "stop after MS, and end the command"},
    {OPT_CONTROL, "control", "SPEC", "take enable and disable on fifo:CTL[,ACK] or fd:N[,M]"},
    {OPT_PRE, "pre", "LINE", "run a line of shell before each run"},
    {OPT_POST, "post", "LINE", "run a line of shell after each run"},
    {'S', "sync", NULL, "call sync() before each run"},
    {.help = "Output (to stderr by default)"},
    {'x', "field-separator", "SEP", "perf's CSV"},
    {'j', "json-output", NULL, "perf's JSON, an object a line"},
    {OPT_FORMAT, "format", "FORMAT", "json is one document", formats},
    {'o', "output", "FILE", "write to FILE; %h is the host, %p the pid, %r the rank"},
    {OPT_APPEND, "append", NULL, "add to FILE"},
    {OPT_LOG_FD, "log-fd", "N", "write to this descriptor"},
    {'B', "big-num", NULL, "group digits even when not on a terminal"},
    {OPT_NO_BIG_NUM, "no-big-num", NULL, "never group digits"},
    {OPT_NO_SCALE, "no-scale", NULL, "show multiplexed counts unscaled"},
    {'q', "quiet", NULL, "print nothing on stderr but errors"},
    {'v', "verbose", NULL, "print the plan first, as 'tally explain' does"},
    /* perf's flags for what tally does anyway. */
    {OPT_SCALE, "scale"},
    {OPT_HYBRID_MERGE, "hybrid-merge"},
    {OPT_PFM_EVENTS, "pfm-events", "LIST"},
    {OPT_BPF_COUNTERS, "bpf-counters"}, /* another way to take the same counts */
};

static const struct cli_option report_options[] = {
    {.help = "Options"},
    {'i', "input", "FILE", "by default perf.data; - is stdin"},
    {'A', "no-aggr", NULL, "a row for each CPU"},
    {OPT_PER_CORE, "per-core", NULL, "a row for each core"},
    {OPT_PER_CLUSTER, "per-cluster", NULL, "a row for each cluster of cores"},
    {OPT_PER_CACHE, "per-cache", NULL, "a row for each cache"},
    {OPT_PER_DIE, "per-die", NULL, "a row for each die"},
    {OPT_PER_SOCKET, "per-socket", NULL, "a row for each socket"},
    {OPT_PER_NODE, "per-node", NULL, "a row for each NUMA node"},
    {OPT_SUMMARY, "summary", NULL, "print the totals after the intervals"},
    {'x', "field-separator", "SEP", "perf's CSV"},
    {'j', "json-output", NULL, "perf's JSON, an object a line"},
    {'o', "output", "FILE", "write to FILE, not to stderr"},
    {OPT_APPEND, "append"},
    {OPT_LOG_FD, "log-fd", "N"},
    {'B', "big-num"},
    {OPT_NO_BIG_NUM, "no-big-num"},
    {OPT_NO_SCALE, "no-scale"},
};

static const struct cli_syntax report_syntax = {
    .command = "stat",
    .usage = "usage: tally stat report [OPTION]...\n\n"
             "Shows the counts that 'tally stat record' or 'perf stat record' has stored.\n",
    .examples = "  tally stat report -x,\n",
    .options = report_options,
    .option_count = ARRAY_LEN(report_options),
};

static int set_time(uint64_t *ns, const struct cli_option *option, const char *text,
                    struct tally_error *err)
{
    TRY(cli_number(option, text, 0, LIMIT_MILLISECONDS, ns, err));
    *ns *= NS_PER_MS;
    return 0;
}

static int set_format(struct stat_request *r, enum stat_format format, struct tally_error *err)
{
    if (r->format != FORMAT_TEXT && r->format != format)
        return error_set_hint(err, EINVAL, "give one of them",
                              "-x, -j and --format name different formats");
    r->format = format;
    r->separator = r->separator ? r->separator : ",";
    return 0;
}

static int set_separator(struct stat_request *r, const char *text, struct tally_error *err)
{
    if (!*text || strpbrk(text, "\"\n\r"))
        return error_set(err, EINVAL, "the separator of -x cannot be empty, a quote or a line end");
    r->separator = streq(text, "\\t") ? "\t" : text;
    return set_format(r, FORMAT_CSV, err);
}

static int set_named_format(struct stat_request *r, const struct cli_option *option,
                            const char *text, struct tally_error *err)
{
    unsigned choice;
    TRY(cli_choose(option, text, &choice, err));
    return set_format(r, choice, err);
}

static bool *flag_of(struct stat_request *r, int id)
{
    const struct {
        int id;
        bool *flag;
    } flags[] = {
        {'n', &r->selection.no_events},
        {'g', &r->selection.one_group},
        {'S', &r->sync},
        {'q', &r->quiet},
        {'v', &r->verbose},
        {OPT_STRICT, &r->strict},
        {OPT_NO_MULTIPLEX, &r->no_multiplex},
        {OPT_METRIC_ONLY, &r->metric_only},
        {OPT_REGIONS, &r->regions},
        {OPT_SUMMARY, &r->summary},
        {OPT_INTERVAL_CLEAR, &r->clear},
        {OPT_TABLE, &r->each_run},
        {OPT_NO_CSV_SUMMARY, &r->no_summary_label},
        {OPT_APPEND, &r->append},
        {OPT_NO_SCALE, &r->no_scale},
    };
    array_each(entry, flags)
        if (entry->id == id)
            return entry->flag;
    return NULL;
}

static const char **text_of(struct stat_request *r, int id)
{
    const struct {
        int id;
        const char **text;
    } texts[] = {
        {'o', r->recording ? &r->recording : &r->output},
        {OPT_CPU_TYPE, &r->selection.cpu_type},
        {OPT_PRE, &r->pre},
        {OPT_POST, &r->post},
        {OPT_CONTROL, &r->control},
    };
    array_each(entry, texts)
        if (entry->id == id)
            return entry->text;
    return NULL;
}

static int handle_number(struct stat_request *r, const struct cli_option *option, const char *text,
                         struct tally_error *err)
{
    uint64_t number = 0;
    switch (option->id) {
    case 'I':
        return set_time(&r->interval_ns, option, text, err);
    case OPT_TIMEOUT:
        return set_time(&r->timeout_ns, option, text, err);
    case OPT_INTERVAL_COUNT:
        return cli_number(option, text, 0, UINT32_MAX, &r->interval_count, err);
    case 'r':
        return cli_number(option, text, 0, UINT32_MAX, &r->repeat, err);
    case 'D':
        return delay_option_parse(option, text, &r->delay_ms, err);
    case OPT_LOG_FD:
        TRY(cli_number(option, text, 0, INT32_MAX, &number, err));
        r->log_fd = (int)number;
        return 0;
    default:
        return 0;
    }
}

static int set_cache_level(struct stat_request *r, const char *text, struct tally_error *err)
{
    if (!text)
        return 0;
    uint64_t level;
    if (!text_to_u64(text_after(text, "L") ?: "", &level) || level < 1 || level > 4)
        return error_set(err, EINVAL, "--per-cache takes a level from L1 to L4, not '%.100s'",
                         text);
    r->selection.breakdown.cache_level = (int)level;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct stat_request *r = context;
    int id = option->id;
    if (id == 'i' && r->input) {
        r->input = text;
        return 0;
    }
    bool *flag = flag_of(r, id);
    const char **slot = text_of(r, id);
    if (flag)
        *flag = true;
    if (slot)
        *slot = text;
    TRY(selection_options_handle(&r->selection, option, text, err));
    switch (id) {
    case 'B':
    case OPT_NO_BIG_NUM:
        r->big_numbers = id == 'B' ? 1 : -1;
        return 0;
    case OPT_PFM_EVENTS:
        return selection_options_handle(&r->selection, &(struct cli_option){'e'}, text, err);
    case OPT_PER_CACHE:
        return set_cache_level(r, text, err);
    case 'x':
        return set_separator(r, text, err);
    case 'j':
        return set_format(r, FORMAT_JSON_LINES, err);
    case OPT_FORMAT:
        return set_named_format(r, option, text, err);
    default:
        return handle_number(r, option, text, err);
    }
}

static int parse_from_start(const struct cli_syntax *syntax, int argc, char **argv,
                            struct stat_request *request, int *words, struct tally_error *err)
{
    optind = 0;
    return cli_parse(syntax, argc, argv, handle, request, words, err);
}

/* Options may stand before the word `report` too, so the whole line is parsed again. */
static int parse_report(int argc, char **argv, struct stat_request *request,
                        struct tally_error *err)
{
    bool as_perf = request->as_perf;
    request_fini(request);
    request_init(request);
    request->as_perf = as_perf;
    request->input = "";
    int words = argc;
    int rc = parse_from_start(&report_syntax, argc, argv, request, &words, err);
    if (rc == 0 && words + 1 < argc)
        return error_set_hint(err, EINVAL, "name the recording with -i",
                              "'stat report' takes no argument, but was given '%.100s'",
                              argv[words + 1]);
    if (!*request->input)
        request->input = !file_exists("perf.data") && fd_is_pipe(STDIN_FILENO) ? "-" : "perf.data";
    return rc;
}

/* After "--" it is a program's name. Unlike perf, tally also prefers a program in PATH. */
static bool is_subcommand(const struct stat_request *request, char **word, const char *name)
{
    struct path program;
    return *word && streq(*word, name) && !streq(word[-1], "--") &&
           (request->as_perf || !path_search(&program, getenv("PATH"), name, X_OK));
}

static int parse(struct cli_syntax syntax, int argc, char **argv, struct stat_request *request,
                 struct tally_error *err)
{
    syntax.options = options;
    syntax.option_count = ARRAY_LEN(options);
    syntax.stop_at_word = true;
    int words = argc;
    int rc = parse_from_start(&syntax, argc, argv, request, &words, err);
    if (rc == 0 && is_subcommand(request, argv + words, "report") && streq(syntax.command, "stat"))
        return parse_report(argc, argv, request, err);
    if (rc == 0 && is_subcommand(request, argv + words, "record")) {
        request->recording = request->as_perf && fd_is_pipe(STDOUT_FILENO) ? "-" : "perf.data";
        request->command_line = argv;
        argv += words;
        argc -= words;
        rc = parse_from_start(&syntax, argc, argv, request, &words, err);
    }
    if (rc)
        return rc;
    request->selection.argv = words < argc ? argv + words : NULL;
    TRY(request_prepare(request, err));
    struct selection *selection = &request->selection;
    return selection->argv ? unfollowed_predict(&selection->plan, selection->argv[0], err) : 0;
}

int stat_options_run(struct cli_syntax syntax, int argc, char **argv, request_runner *run)
{
    struct tally_error err;
    GUARD(request_fini) struct stat_request request;
    request_init(&request);
    request.as_perf = cli_runs_as_perf();
    int rc = parse(syntax, argc, argv, &request, &err);
    if (rc == CLI_HELPED)
        return 0;
    if (rc) {
        cli_fail(&err, request.selection.failed_text);
        return request.as_perf ? EXIT_PERF_USAGE : EXIT_TALLY_FAILED;
    }
    int status = EXIT_TALLY_FAILED;
    if (run(&request, &status, &err) == 0)
        return status;
    cli_fail(&err, NULL);
    return request.as_perf ? EXIT_PERF_FAILED : status;
}
