#include "cmd/cli/input_options.h"
#include "io/sink.h"
#include "views/annotate/listing.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_CONTEXT,
    OPT_SOURCE_DIR,
    OPT_STDIO,
    DEFAULT_CONTEXT = 3,
};

static const struct cli_option options[] = {
    {.help = "Input and output"},
    INPUT_OPTION,
    OUTPUT_OPTION,
    {OPT_FORMAT, "format", "FORMAT", .choices = cli_text_or_json},
    {'e', "event", "NAME", "this event, not the first"},
    {OPT_CONTEXT, "context", "N", "lines to show round each that has a cost; by default 3"},
    {OPT_SOURCE_DIR, "source-dir", "DIR", "look for source files below DIR"},
    {'s', "symbol", "FUNCTION"},
    {OPT_STDIO, "stdio"},
    {OPT_STDIO, "stdio2"},
    {'l', "print-line"},
    NAME_OPTIONS,
    PLUMBING_OPTION,
    FILTER_OPTIONS,
};

static const struct cli_syntax syntax = {
    .command = "annotate",
    .usage = "usage: tally annotate [OPTION]... [FUNCTION]\n\n"
             "Shows the cost of each source line of a function; by default, of the hottest.\n",
    .examples = "  tally annotate parse_line\n"
                "  tally annotate -i old.data --source-dir ~/src/app Parser::next\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct annotate_request {
    struct input_options input;
    struct listing_options listing;
    const char *function;
    bool json;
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
    case OPT_FORMAT:
        return cli_take_format(&request->json, option, text, err);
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

static int annotate(struct annotate_request *request, struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(input_load(&request->input, NULL, request->input.keep | LISTING_KEEP, &profile, err));
    uint32_t event;
    TRY(input_choose_event(&profile, request->input.event, &event, err));
    GUARD(listing_fini) struct listing listing = {0};
    TRY(listing_init(&listing, &profile, event, request->function, err));
    request->listing.look.colour = !request->input.output && look_wants_colour(STDOUT_FILENO);
    GUARD(buf_fini) struct buf out = {0};
    TRY((request->json ? listing_to_json : listing_to_text)(&listing, &request->listing, &out,
                                                            err));
    return cli_write(request->input.output, &out, err);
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
