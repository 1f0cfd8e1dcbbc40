#include "cmd/cli/input_options.h"
#include "io/sink.h"
#include "model/profile/costs.h"
#include "views/annotate/assembly.h"
#include "views/report/keys.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_CONTEXT,
    OPT_SOURCE_DIR,
    OPT_ASM,
    OPT_STDIO,
    OPT_OBJDUMP,
    OPT_ALL,
    OPT_PERCENT_LIMIT,
    OPT_IGNORED,
    DEFAULT_CONTEXT = 3,
};

static const struct cli_option options[] = {
    {.help = "Input and output"},
    INPUT_OPTION,
    OUTPUT_OPTION,
    {OPT_FORMAT, "format", "FORMAT", .choices = cli_text_or_json},
    {'e', "event", "NAME", "this event, not the first"},
    {OPT_ASM, "asm", NULL, "show instructions, with their source and loops"},
    {OPT_STDIO, "stdio", NULL, "every instruction, in perf's layout"},
    {OPT_ALL, "all", NULL, "the same for each function that has samples"},
    {OPT_PERCENT_LIMIT, "percent-limit", "N", "with --all, leave out functions below N%"},
    {OPT_OBJDUMP, "objdump", "PROGRAM", "the GNU objdump that decodes them"},
    {OPT_CONTEXT, "context", "N", "rows to show round each that has a cost; by default 3"},
    {OPT_SOURCE_DIR, "source-dir", "DIR", "look for source files below DIR"},
    {'s', "symbol", "FUNCTION"},
    {OPT_STDIO, "stdio2"},
    {'l', "print-line"},
    /* perf's flags for what tally does anyway. */
    {OPT_IGNORED, "skip-missing"},
    {OPT_IGNORED, "skip-empty"},
    {'q', "quiet", NULL, "with --all, no notes"},
    NAME_OPTIONS,
    PLUMBING_OPTION,
    FILTER_OPTIONS,
};

static const struct cli_syntax syntax = {
    .command = "annotate",
    .usage = "usage: tally annotate [OPTION]... [FUNCTION]\n\n"
             "Shows the cost of each line or instruction of a function; by default, the hottest.\n",
    .examples = "  tally annotate parse_line\n"
                "  tally annotate --asm\n"
                "  tally annotate -i old.data --source-dir ~/src/app Parser::next\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct annotate_request {
    struct input_options input;
    struct listing_options listing;
    const char *function, *objdump;
    double percent_limit;
    bool json, assembly, stdio, all, quiet, chose_format;
};

static int set_function(struct annotate_request *request, const char *name, struct tally_error *err)
{
    if (request->function || !*name)
        return error_set_hint(err, EINVAL, "name the recording with -i",
                              "annotate takes one function, but was also given '%.100s'", name);
    request->function = name;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct annotate_request *request = context;
    uint64_t number;
    switch (option->id) {
    case 's':
        return set_function(request, text, err);
    case OPT_ALL:
        request->all = true;
        return 0;
    case 'q':
        request->quiet = true;
        return 0;
    case OPT_PERCENT_LIMIT:
        return cli_percent(option, text, &request->percent_limit, err);
    case OPT_FORMAT:
        request->chose_format = true;
        return cli_take_format(&request->json, option, text, err);
    case OPT_ASM:
        request->assembly = true;
        return 0;
    case OPT_STDIO:
        request->stdio = true;
        return 0;
    case OPT_OBJDUMP:
        request->objdump = text;
        return 0;
    case OPT_CONTEXT:
        TRY(cli_number(option, text, 0, UINT32_MAX, &number, err));
        request->listing.context = (uint32_t)number;
        return 0;
    case OPT_SOURCE_DIR:
        return input_take_path(option, text, &request->listing.source_dir, err);
    default:
        return input_handle(&request->input, option, text, err);
    }
}

static int write_rows(const struct annotate_request *request, const struct styled_rows *rows,
                      struct tally_error *err)
{
    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = !request->input.output && look_wants_colour(STDOUT_FILENO)};
    rows_print(rows, &look, &out);
    return cli_write(request->input.output, &out, err);
}

static int write_lines(const struct annotate_request *request, const struct listing *listing,
                       struct tally_error *err)
{
    TRY(listing_check(listing, err));
    if (request->json) {
        GUARD(buf_fini) struct buf out = {0};
        TRY(listing_to_json(listing, &request->listing, &out, err));
        return cli_write(request->input.output, &out, err);
    }
    GUARD(styled_rows_fini) struct styled_rows rows = {0};
    listing_add_heading(listing, &rows);
    TRY(listing_to_rows(listing, &request->listing, &rows, err));
    return write_rows(request, &rows, err);
}

static int annotate_lines(struct annotate_request *request, struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(input_load(&request->input, NULL, request->input.keep | LISTING_KEEP, &profile, err));
    uint32_t event;
    TRY(input_choose_event(&profile, request->input.event, &event, err));
    GUARD(listing_fini) struct listing listing = {0};
    TRY(listing_init(&listing, &profile, event, request->function, NULL, err));
    return write_lines(request, &listing, err);
}

static int write_assembly(const struct annotate_request *request,
                          const struct annotation *annotation, struct tally_error *err)
{
    int rc = annotation_check(annotation, err);
    if (rc < 0 && (request->assembly || listing_check(&annotation->listing, NULL) < 0))
        return rc;
    /* --stdio asks for no more than text, so source lines will do. */
    if (rc < 0) {
        say("tally: note: %s%s%s", err->message, *err->hint ? "; " : "", err->hint);
        return write_lines(request, &annotation->listing, err);
    }
    if (request->json) {
        GUARD(buf_fini) struct buf out = {0};
        TRY(annotation_to_json(annotation, &request->listing, &out, err));
        return cli_write(request->input.output, &out, err);
    }
    GUARD(styled_rows_fini) struct styled_rows rows = {0};
    if (request->stdio) {
        vec_each(note, &annotation->lined.notes.lines)
            say("tally: note: %s", *note);
        TRY(annotation_to_perf_rows(annotation, &request->listing, &rows, err));
    } else {
        listing_add_heading(&annotation->listing, &rows);
        TRY(annotation_to_rows(annotation, &request->listing, &rows, err));
    }
    return write_rows(request, &rows, err);
}

/* A function whose code cannot be had gets a note, and the rest go on. */
static int add_function(const struct annotate_request *request,
                        const struct annotation_input *wanted, struct buf *out,
                        struct tally_error *err)
{
    GUARD(annotation_fini) struct annotation annotation = {0};
    TRY(annotation_init(&annotation, wanted, err));
    if (annotation_check(&annotation, err) < 0) {
        if (!request->quiet)
            say("tally: note: %s%s%s", err->message, *err->hint ? "; " : "", err->hint);
        return 0;
    }
    GUARD(styled_rows_fini) struct styled_rows rows = {0};
    TRY(annotation_to_perf_rows(&annotation, &request->listing, &rows, err));
    struct look look = {.colour = !request->input.output && look_wants_colour(STDOUT_FILENO)};
    rows_print(&rows, &look, out);
    return 0;
}

static int add_hot_functions(const struct annotate_request *request, struct annotation_input wanted,
                             struct buf *out, struct tally_error *err)
{
    const struct profile *profile = wanted.profile;
    static const struct sort_keys by_function = {{KEY_SYMBOL}, 1};
    uint32_t *numbers = keys_number(&by_function, profile);
    GUARD(costs_fini) struct costs costs = {0};
    int rc = numbers ? costs_init(&costs, profile, wanted.event, numbers) : -ENOMEM;
    free(numbers);
    if (rc < 0)
        return error_oom(err);
    costs_sort(&costs, false);
    vec_each(row, &costs.rows) {
        struct location_info code = profile_location(profile, row->location);
        if (!code.function || code.unnamed ||
            percent_of(row->self, costs.period) < request->percent_limit)
            continue;
        wanted.name = code.name;
        wanted.file = code.file;
        TRY(add_function(request, &wanted, out, err));
    }
    return 0;
}

static int write_all(const struct annotate_request *request, struct annotation_input wanted,
                     struct tally_error *err)
{
    const struct profile *profile = wanted.profile;
    GUARD(buf_fini) struct buf out = {0};
    if (!profile_total(profile, wanted.event).samples)
        return error_set(err, ENODATA, "%.200s has no samples%s", profile->input,
                         profile->filtered ? " that the filters leave" : "");
    vec_each(note, &profile->notes.lines)
        if (!request->quiet)
            say("tally: note: %s", *note);
    do {
        TRY(add_hot_functions(request, wanted, &out, err));
        wanted.event = profile_next_event(profile, wanted.event + 1);
    } while (!request->input.event && wanted.event < profile->events.len);
    return cli_write(request->input.output, &out, err);
}

static void loader_guard(struct loader **loader)
{
    loader_free(*loader);
}

static int annotate_instructions(struct annotate_request *request, struct tally_error *err)
{
    struct input_options *input = &request->input;
    GUARD(profile_fini) struct profile profile = {0};
    GUARD(loader_guard) struct loader *loader = NULL;
    input_finish(input);
    unsigned keep = (input->keep & ~(unsigned)LISTING_KEEP) | KEEP_OFFSETS;
    keep |= request->all ? KEEP_ONLY_LEAVES : 0;
    TRY(loader_open(&loader, &profile, &input->replay, keep, err));
    TRY(loader_run(loader, err));
    replay_hide_progress(loader_replay(loader));
    if (profile.damage)
        say("tally: warning: %s", profile.damage);
    struct annotation_input wanted = {&profile, loader, .name = request->function,
                                      .objdump = request->objdump};
    TRY(input_choose_event(&profile, input->event, &wanted.event, err));
    if (request->all)
        return write_all(request, wanted, err);
    GUARD(annotation_fini) struct annotation annotation = {0};
    TRY(annotation_init(&annotation, &wanted, err));
    return write_assembly(request, &annotation, err);
}

static int annotate(struct annotate_request *request, struct tally_error *err)
{
    if (cli_runs_as_perf() && !request->assembly && !request->chose_format) {
        request->stdio = true;
        request->all |= !request->function;
    }
    if (request->all && (request->function || request->json || request->assembly))
        return error_set(err, EINVAL, "--all cannot be combined with %s",
                         request->function ? "a function"
                         : request->json   ? "--format json"
                                           : "--asm");
    if (request->percent_limit > 0 && !request->all)
        return error_set(err, EINVAL, "--percent-limit chooses among the functions of --all");
    bool by_instruction = request->all || request->assembly || (request->stdio && !request->json);
    return (by_instruction ? annotate_instructions : annotate_lines)(request, err);
}

int command_annotate(int argc, char **argv)
{
    struct tally_error err;
    struct annotate_request request = {.listing.context = DEFAULT_CONTEXT};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    while (rc == 0 && words < argc)
        rc = set_function(&request, argv[words++], &err);
    if (rc == 0)
        rc = annotate(&request, &err);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
