#include "base/text.h"
#include "cmd/cli/sampling_options.h"
#include "cmd/trace/run.h"
#include "sys/clock.h"

enum {
    OPT_DURATION = OPT_AFTER_SAMPLING,
    OPT_FAILURE,
    OPT_ERRNO_SUMMARY,
    OPT_FORMAT,
    OPT_ROWS,
    USUAL_ROWS = 10,
};

#define LONGEST_MS 1e12

static const struct cli_choice trace_samplers[] = {
    {"auto", SAMPLER_AUTO},
    {"bpf", SAMPLER_BPF},
    {"perf", SAMPLER_PERF},
    {0},
};

static const struct cli_option options[] = {
    {.help = "Target (by default the command, with its threads and descendants)"},
    TARGET_OPTIONS,
    {.help = "Calls"},
    {'e', "event", "LIST", "only these calls, such as 'open*,close'; '!futex' for all others"},
    {OPT_DURATION, "duration", "MS", "only calls that take at least MS milliseconds"},
    {OPT_FAILURE, "failure", NULL, "only calls that fail"},
    {.help = "Recording"},
    {OPT_SAMPLER, "sampler", "HOW", .choices = trace_samplers},
    {OPT_CALL_GRAPH, "call-graph", "HOW", "for -s: dwarf[,BYTES] (the default), fp or none"},
    {'m', "mmap-pages", "N", "each CPU's ring, in pages or with K or M"},
    {.help = "Output"},
    {'s', "summary", NULL, "sums by call, by file and by stack, and no lines"},
    {'S', "with-summary", NULL, "the lines, and then sums by call and by file"},
    {OPT_ERRNO_SUMMARY, "errno-summary", NULL, "the same as -s, which always names the errors"},
    {OPT_FORMAT, "format", "FORMAT", .choices = cli_text_or_json},
    {'j', "json", NULL, "the same as --format json"},
    OUTPUT_OPTION,
    {OPT_ROWS, "rows", "N", "up to N files and stacks in the text; by default 10"},
};

static const struct cli_syntax syntax = {
    .command = "trace",
    .usage = "usage: tally trace [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
             "Shows each system call, or sums them up, without stopping the program.\n",
    .examples = "  tally trace -s ./app                     time by call, by file and by stack\n"
                "  tally trace -e 'open*' --failure ./app   the files that it does not find\n"
                "  tally trace --duration 10 -p 1234        a server's slow calls\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

static void trace_request_fini(struct trace_request *request)
{
    syscall_table_fini(&request->table);
    input_fini(&request->input);
    setup_fini(&request->setup);
}

static int set_duration(struct trace_request *request, const char *text, struct tally_error *err)
{
    double ms;
    if (!text_to_double(text, &ms) || !(ms >= 0 && ms <= LONGEST_MS))
        return error_set(err, EINVAL, "--duration takes milliseconds, such as 0.5, not '%.100s'",
                         text);
    request->least_ns = (uint64_t)(ms * NS_PER_MS);
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct trace_request *request = context;
    switch (option->id) {
    case 'e':
        TRY(syscall_table_select(&request->table, text, !request->has_list, err));
        request->has_list = true;
        return 0;
    case OPT_DURATION:
        return set_duration(request, text, err);
    case OPT_FAILURE:
        request->only_failures = true;
        return 0;
    case 's':
    case 'S':
    case OPT_ERRNO_SUMMARY:
        request->has_summary = true;
        request->has_lines |= option->id == 'S';
        return 0;
    case OPT_FORMAT:
    case 'j':
        return cli_take_format(&request->is_json, option, text, err);
    case OPT_ROWS:
        return cli_number(option, text, 1, UINT32_MAX, &request->rows, err);
    case 'o':
        return input_handle(&request->input, option, text, err);
    default:
        request->stacks_chosen |= option->id == OPT_CALL_GRAPH;
        return sampling_handle(&request->setup, option, text, err);
    }
}

static int check_request(const struct trace_request *request, struct tally_error *err)
{
    const struct selection *selection = &request->setup.selection;
    if (!selection->argv && !selection->pids.len && !selection->tids.len && !selection->all_cpus &&
        !selection->cpu_list && !selection->has_cgroups)
        return error_set_hint(err, EINVAL, "try 'tally trace COMMAND', -p PID or -a",
                              "there is nothing to trace");
    if (request->setup.stacks == STACKS_BY_BRANCHES)
        return error_set_hint(err, EINVAL, "use dwarf or fp",
                              "a system call has no branch records");
    if (request->stacks_chosen && request->has_lines && request->setup.stacks != STACKS_NONE)
        return error_set_hint(err, EINVAL, "use -s, whose sums are also by stack",
                              "lines have no stacks");
    return 0;
}

int command_trace(int argc, char **argv)
{
    struct tally_error err;
    GUARD(trace_request_fini) struct trace_request request = {.rows = USUAL_ROWS};
    setup_init(&request.setup);
    input_init(&request.input);
    syscall_table_init(&request.table);
    request.setup.command_line = argv - 1;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    request.setup.selection.argv = words < argc ? argv + words : NULL;
    request.has_lines |= !request.has_summary;
    rc = rc ?: check_request(&request, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    struct sink sink;
    int status = EXIT_TALLY_FAILED;
    rc = sink_open(&sink, request.input.output, STDOUT_FILENO, false, &err)
             ?: trace_run(&request, &sink, &status, &err);
    int closed = sink_close(&sink, rc < 0 ? NULL : &err);
    if (rc == 0 && closed == 0)
        return status;
    cli_fail(&err, NULL);
    return rc < 0 && status ? status : EXIT_TALLY_FAILED;
}
