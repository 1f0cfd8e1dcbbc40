/* `tally report`: its options, and the steps from recordings to output. */
#include "cmd/report/request.h"
#include "views/browse/browse.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_STDIO,
    OPT_TUI,
    OPT_CHILDREN,
    OPT_NO_CHILDREN,
    OPT_NO_GRAPH,
    OPT_PERCENT_LIMIT,
    OPT_PERCENTAGE,
    OPT_HEADER,
    OPT_HEADER_ONLY,
    OPT_CALLERS,
    OPT_CALLEES,
    OPT_SHOW_PERIOD,
    OPT_MAX_STACK,
    OPT_COLOUR,
    OPT_SOURCE,
    OPT_SOURCE_DIR,
    OPT_MEM_MODE,
    OPT_CACHE_LINES,
    OPT_GROUP,
    OPT_STATS,
    OPT_TASKS,
    OPT_SHOW_MODES,
    OPT_SYMBOL_FILTER,
    OPT_FULL_PATHS,
    OPT_IGNORED,
};

static const struct cli_choice format_names[] = {
    {"text", FORMAT_TEXT},       {"json", FORMAT_JSON},
    {"folded", FORMAT_FOLDED},   {"svg", FORMAT_SVG},
    {"html", FORMAT_HTML},       {"pprof", FORMAT_PPROF},
    {"firefox", FORMAT_FIREFOX}, {0},
};

static const struct cli_choice percentage_bases[] = {{"absolute", false}, {"relative", true}, {0}};

static const struct cli_choice colour_modes[] = {
    {"always", COLOUR_ALWAYS},
    {"never", COLOUR_NEVER},
    {"auto", COLOUR_AUTO},
    {0},
};

static const struct cli_option options[] = {
    {.help = "Options"},
    INPUT_OPTION,
    {OPT_FORMAT, "format", "FORMAT", .choices = format_names},
    OUTPUT_OPTION,
    {'e', "event", "NAME", "only this event"},
    {OPT_CALLERS, "callers", "FUNCTION", "the tree of what called it"},
    {OPT_CALLEES, "callees", "FUNCTION", "the tree of what it called"},
    {OPT_NO_CHILDREN, "no-children", NULL, "only the functions that were running"},
    {OPT_CHILDREN, "children"},
    {OPT_PERCENT_LIMIT, "percent-limit", "N", "leave out what has less than N%"},
    {OPT_MAX_STACK, "max-stack", "N", "only the N innermost frames of each stack"},
    {OPT_SOURCE, "source", NULL, "put the source lines with samples in the HTML page"},
    {OPT_SOURCE_DIR, "source-dir", "DIR", "look for source files below DIR"},
    FOLD_KERNEL_OPTION,
    PLUMBING_OPTION,
    {OPT_HEADER, "header", NULL, "also show what the file says of itself"},
    {OPT_HEADER_ONLY, "header-only"},
    {OPT_TUI, "tui"},
    {.help = "Other tables, which take --sort too"},
    {'b', "branch-stack", NULL, "taken branches, mispredictions and cycles"},
    {OPT_MEM_MODE, "mem-mode", NULL, "accesses to memory, by level and variable"},
    {OPT_CACHE_LINES, "cache-lines", NULL, "the cache lines that threads contend for"},
    {OPT_GROUP, "group", NULL, "a group's events side by side"},
    {.help = "The file itself"},
    {OPT_STATS, "stats", NULL, "the number of records of each type"},
    {OPT_TASKS, "tasks", NULL, "the tree of processes and threads"},
    {'D', "dump-raw-trace", NULL, "every record, with its bytes"},
    {.help = "perf's layout"},
    {OPT_STDIO, "stdio", NULL, "as perf report --stdio"},
    {'s', "sort", "KEY,...", "comm, pid, tid, tgid, cpu, dso, sym, srcline, srcfile"},
    {'F', "fields", "FIELD,...", "overhead_children, overhead, sample, period and keys"},
    {'H', "hierarchy", NULL, "a level for each key"},
    {OPT_SYMBOL_FILTER, "symbol-filter", "TEXT", "only functions whose names contain it"},
    {OPT_FULL_PATHS, "full-source-path", NULL, "source files with their folders"},
    {'g', "call-graph", "[HOW]", "none, or such as graph,0.5,caller or folded,count"},
    {OPT_NO_GRAPH, "no-call-graph"},
    {'G', "inverted"},
    {'n', "show-nr-samples", NULL, "a column of samples"},
    {OPT_SHOW_PERIOD, "show-total-period", NULL, "a column of periods"},
    {OPT_SHOW_MODES, "show-cpu-utilization", NULL, "columns for the kernel and user space"},
    {OPT_SHOW_MODES, "showcpuutilization"},
    {'T', "threads", NULL, "also each thread's counts from record --stat"},
    {'t', "field-separator", "SEP", "between the columns"},
    {OPT_PERCENTAGE, "percentage", "OF", "relative is to what the filters leave", percentage_bases},
    {'q', "quiet", NULL, "no comments"},
    {OPT_COLOUR, "stdio-color", "[WHEN]", .choices = colour_modes},
    /* perf's flags for what tally does anyway. */
    {OPT_IGNORED, "no-group"},
    {OPT_IGNORED, "skip-empty"},
    {OPT_IGNORED, "no-branch-stack"},
    FILTER_OPTIONS,
    NAME_OPTIONS,
};

static const struct cli_syntax syntax = {
    .command = "report",
    .usage = "usage: tally report [OPTION]... [FILE]...\n\n"
             "Shows where the samples of a recording fell: on a terminal, in a browser.\n"
             "Several recordings are merged by function.\n",
    .examples = "  tally report --format text           the hottest functions and the call tree\n"
                "  tally report --callers malloc        who called it\n"
                "  tally report --format html -o p.html a flame graph, a table and a timeline\n"
                "  tally report --sort comm,dso         perf's layout\n"
                "  tally record -o - ls | tally report -i -\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

static int handle_view(struct report_request *request, const struct cli_option *option,
                       const char *text, struct tally_error *err)
{
    switch (option->id) {
    case 'b':
        return report_choose_view(request, VIEW_BRANCHES, err);
    case OPT_MEM_MODE:
        return report_choose_view(request, VIEW_MEMORY, err);
    case OPT_CACHE_LINES:
        return report_choose_view(request, VIEW_CACHE_LINES, err);
    case OPT_GROUP:
        return report_choose_view(request, VIEW_GROUP, err);
    case OPT_STATS:
        return report_choose_contents(request, CONTENTS_STATS, err);
    case OPT_TASKS:
        return report_choose_contents(request, CONTENTS_TASKS, err);
    case 'D':
        return report_choose_contents(request, CONTENTS_DUMP, err);
    default:
        return input_handle(&request->input, option, text, err);
    }
}

static int handle_layout(struct report_request *request, const struct cli_option *option,
                         const char *text, struct tally_error *err)
{
    struct report_options *report = &request->report;
    switch (option->id) {
    case 's':
        if (vec_push(&request->sorts, text) < 0)
            return error_oom(err);
        request->has_bad_sort =
            request->has_bad_sort || report_add_sort_keys(request, text, &request->sort_error) < 0;
        break;
    case 'F':
        request->profile_flag = "--fields";
        TRY(report_parse_fields(request, text, err));
        break;
    case 'g':
    case OPT_NO_GRAPH:
        TRY(graph_parse(&report->graph, option->id == 'g' ? text ?: "" : "none", err));
        if (report->graph.shape == GRAPH_NONE)
            return 0;
        request->profile_flag = "--call-graph";
        break;
    case 'G':
        report->graph.order = ORDER_CALLER;
        break;
    case 't':
        TRY(input_take_separator(text, &report->separator, err));
        break;
    case 'T':
        request->with_thread_counts = true;
        request->profile_flag = "--threads";
        break;
    case 'H':
        report->hierarchy = true;
        request->profile_flag = "--hierarchy";
        break;
    case OPT_SHOW_MODES:
        report->show_modes = true;
        request->profile_flag = "--show-cpu-utilization";
        break;
    case OPT_SYMBOL_FILTER:
        report->symbol_part = text;
        request->profile_flag = "--symbol-filter";
        break;
    case OPT_FULL_PATHS:
        report->graph.label_style |= LABEL_WHOLE_PATH;
        request->profile_flag = "--full-source-path";
        break;
    case OPT_SHOW_PERIOD:
        report->show_period = true;
        request->profile_flag = "--show-total-period";
        break;
    case OPT_PERCENTAGE: {
        unsigned relative;
        TRY(cli_choose(option, text, &relative, err));
        report->relative = relative;
        request->profile_flag = relative ? request->profile_flag : "--percentage absolute";
        break;
    }
    default:
        return handle_view(request, option, text, err);
    }
    request->columns_flag = option->name;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct report_request *request = context;
    struct report_options *report = &request->report;
    int id = option->id;
    request->stdio |= id == OPT_STDIO;
    request->tui |= id == OPT_TUI;
    request->header_only |= id == OPT_HEADER_ONLY;
    report->header |= id == OPT_HEADER;
    report->show_samples |= id == 'n';
    report->quiet |= id == 'q';
    request->chose_inline |= id == OPT_INLINE || id == OPT_NO_INLINE;
    request->page.has_source |= id == OPT_SOURCE;
    if (id == OPT_SOURCE_DIR)
        return input_take_path(option, text, &request->page.source_dir, err);
    if (id == OPT_FORMAT)
        return cli_choose(option, text, &request->format, err);
    if (id == 'i')
        return vec_push(&request->inputs, text) < 0 ? error_oom(err) : 0;
    if (id == OPT_PERCENT_LIMIT) {
        TRY(cli_percent(option, text, &report->percent_limit, err));
        report->graph.threshold = report->percent_limit;
    } else if (id == OPT_MAX_STACK) {
        return cli_number(option, text, 1, UINT32_MAX, &request->input.replay.max_frames, err);
    } else if (id == OPT_COLOUR) {
        return cli_choose(option, text ?: "always", &request->colour, err);
    } else if (id == OPT_CALLERS || id == OPT_CALLEES) {
        *(id == OPT_CALLERS ? &report->callers : &report->callees) = text;
    } else if (id == OPT_CHILDREN || id == OPT_NO_CHILDREN) {
        report->no_children = id == OPT_NO_CHILDREN;
        request->chose_children = id == OPT_CHILDREN;
    }
    return handle_layout(request, option, text, err);
}

static int choose_format(struct report_request *request, struct tally_error *err)
{
    const struct report_options *report = &request->report;
    bool is_text = request->format == FORMAT_TEXT || request->format == FORMAT_DEFAULT;
    bool one_function = report->callers || report->callees;
    if (request->columns_flag && (!is_text || one_function))
        return error_set(err, EINVAL, "--%s is for perf's layout, and cannot be combined with %s",
                         request->columns_flag, is_text ? "--callers or --callees" : "--format");
    if (one_function && !is_text)
        return error_set_hint(err, EINVAL, "drop --format",
                              "--callers and --callees write only text");
    if (request->page.has_source && request->format != FORMAT_HTML)
        return error_set_hint(err, EINVAL, "'tally annotate' prints source as text",
                              "--source is for --format html");
    if (request->format == FORMAT_HTML && request->page.source_dir && !request->page.has_source)
        return error_set_hint(err, EINVAL, "add --source", "a page has source only on request");
    if (request->tui && !browse_possible())
        return error_set_hint(err, ENOTTY, "--stdio prints text", "--tui needs a terminal");
    bool can_browse =
        !request->input.output && !report->header && !request->header_only && browse_possible();
    bool as_perf = cli_runs_as_perf() && request->format == FORMAT_DEFAULT && !can_browse;
    if (one_function)
        request->format = FORMAT_TEXT;
    else if (is_text && (request->stdio || request->columns_flag || report->quiet || as_perf))
        request->format = FORMAT_COLUMNS;
    else if (request->format == FORMAT_DEFAULT)
        request->format = can_browse ? FORMAT_BROWSER : FORMAT_TEXT;
    if (request->format == FORMAT_PPROF && !request->input.output && isatty(STDOUT_FILENO))
        return error_set_hint(err, EINVAL, "name a file with -o", "pprof's format is not text");
    return 0;
}

/*
 * If rows are files or functions, filter the rows and not the samples. A row then keeps its
 * callees' cost, as in perf.
 */
static void filter_rows_instead(struct report_request *request)
{
    struct filter *filter = &request->input.replay.filter;
    const struct sort_keys *keys = &request->report.keys;
    if (keys_have(keys, KEY_SYMBOL)) {
        request->row_filter.symbols = filter->symbols;
        filter->symbols = (string_vec){0};
    }
    if (keys_have(keys, KEY_SYMBOL) || keys_have(keys, KEY_FILE)) {
        request->row_filter.files = filter->files;
        filter->files = (string_vec){0};
    }
}

static bool is_one_file(struct report_request *request)
{
    input_finish(&request->input);
    const char *path = request->inputs.len ? request->inputs.items[0] : request->input.replay.input;
    struct stat file;
    return request->inputs.len <= 1 && !streq(path, "-") &&
           (stat(path, &file) < 0 || !S_ISFIFO(file.st_mode));
}

static int settle_columns(struct report_request *request, struct tally_error *err)
{
    struct report_options *report = &request->report;
    if (report->hierarchy && (request->chose_children || report->fields.len))
        return error_set(err, EINVAL, "--hierarchy cannot be combined with %s",
                         report->fields.len ? "these --fields"
                                            : "--children or the field overhead_children");
    if (report->symbol_part && !keys_have(&report->keys, KEY_SYMBOL))
        return error_set_hint(err, EINVAL, "add sym to --sort",
                              "--symbol-filter chooses among rows of functions");
    if (request->with_thread_counts && !is_one_file(request))
        return error_set_hint(err, EINVAL, "save the recording, and name only that",
                              "--threads needs one recording that can be read twice");
    if (request->with_thread_counts &&
        (request->input.replay.filter.active || request->input.event))
        return error_set(err, EINVAL, "--threads cannot be combined with filters");
    if (report->hierarchy && !report->no_children && report->graph.order == ORDER_DEFAULT)
        report->graph.order = ORDER_CALLER;
    report->no_children |= report->hierarchy;
    report->omits_origin = cli_runs_as_perf();
    if (cli_runs_as_perf())
        report->graph.label_style |= LABEL_WHOLE_NAME;
    filter_rows_instead(request);
    return 0;
}

/* To perf, a word is a filter on names. To tally it is a recording. */
static int take_words(struct report_request *request, char **words, struct tally_error *err)
{
    if (cli_runs_as_perf() && words[0]) {
        TRY(input_refuse_word("after the part of a name, report", words[1], err));
        return handle(request, &(struct cli_option){OPT_SYMBOL_FILTER, "symbol-filter"}, *words,
                      err);
    }
    for (; *words; words++)
        if (vec_push(&request->inputs, *words) < 0)
            return error_oom(err);
    return 0;
}

static int report(struct report_request *request, struct tally_error *err)
{
    if (request->contents)
        return report_contents(request, err);
    if (request->view)
        return report_histogram(request, err);
    if (request->has_bad_sort) {
        *err = request->sort_error;
        return -EINVAL;
    }
    TRY(choose_format(request, err));
    if (request->format == FORMAT_COLUMNS)
        TRY(settle_columns(request, err));
    /* perf's layout is for scripts, and the other formats would print the note on stderr. */
    request->input.replay.hints_at_inline =
        !request->chose_inline && !request->header_only &&
        (request->format <= FORMAT_JSON || request->format == FORMAT_BROWSER);
    GUARD(profile_fini) struct profile profile = {0};
    TRY(input_load(&request->input, &request->inputs, report_keep_flags(request), &profile, err));
    uint32_t event;
    TRY(input_choose_event(&profile, request->input.event, &event, err));
    if (keys_have(&request->report.keys, KEY_CPU) && !profile_total(&profile, event).has_cpus)
        return error_set_hint(err, EINVAL, NO_CPUS_FIX, NO_CPUS_ERROR, profile.input);
    if (request->format == FORMAT_BROWSER) {
        double limit = request->report.percent_limit;
        return browse_profile(
            &profile,
            &(struct browse_options){event, request->report.no_children, limit < 0 ? 0 : limit,
                                     request->inputs.len > 1 ? NULL : &request->input.replay},
            err);
    }
    return report_write(&profile, request, event, err);
}

int command_report(int argc, char **argv)
{
    struct tally_error err;
    struct report_request request = {.format = FORMAT_DEFAULT, .colour = COLOUR_AUTO};
    request.report = (struct report_options){
        .percent_limit = -1,
        .keys = {{KEY_COMM, KEY_FILE, KEY_SYMBOL}, 3},
        .graph.threshold = 0.5,
        .row_filter = &request.row_filter,
        .filter = &request.input.replay.filter,
    };
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    if (rc == 0)
        rc = take_words(&request, argv + words, &err) ?: report(&request, &err);
    vec_fini(&request.inputs);
    vec_fini(&request.sorts);
    filter_fini(&request.row_filter);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
