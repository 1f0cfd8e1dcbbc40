#include "cmd/cli/input_options.h"
#include "io/sink.h"
#include "views/annotate/listing.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_CONTEXT,
    OPT_SOURCE_DIR,
    OPT_STDIO,
    USUAL_CONTEXT = 3,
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

struct choice {
    struct input_options input;
    struct listing_options listing;
    const char *function;
    bool json;
};

static int take_function(struct choice *choice, const char *name, struct tally_error *err)
{
    if (choice->function || !*name)
        return error_set_hint(err, EINVAL, "name the recording with -i",
                              "annotate takes one function, but was also given '%.100s'", name);
    choice->function = name;
    return 0;
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct choice *choice = context;
    uint64_t number;
    switch (option->id) {
    case 's':
        return take_function(choice, text, err);
    case OPT_FORMAT:
        return cli_take_format(&choice->json, option, text, err);
    case OPT_CONTEXT:
        TRY(cli_number(option, text, 0, UINT32_MAX, &number, err));
        choice->listing.context = (uint32_t)number;
        return 0;
    case OPT_SOURCE_DIR:
        return input_take_path(option, text, &choice->listing.source_dir, err);
    default:
        return input_handle(&choice->input, option, text, err);
    }
}

static int annotate(struct choice *choice, struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(input_load(&choice->input, NULL, choice->input.keep | LISTING_KEEP, &profile, err));
    uint32_t event;
    TRY(input_choose_event(&profile, choice->input.event, &event, err));
    GUARD(listing_fini) struct listing listing = {0};
    TRY(listing_init(&listing, &profile, event, choice->function, err));
    choice->listing.look.colour = !choice->input.output && look_wants_colour(STDOUT_FILENO);
    GUARD(buf_fini) struct buf out = {0};
    (choice->json ? listing_to_json : listing_to_text)(&listing, &choice->listing, &out);
    return cli_write(choice->input.output, &out, err);
}

int command_annotate(int argc, char **argv)
{
    struct tally_error err;
    struct choice choice = {.listing.context = USUAL_CONTEXT};
    input_init(&choice.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &choice, &words, &err);
    while (rc == 0 && words < argc)
        rc = take_function(&choice, argv[words++], &err);
    if (rc == 0)
        rc = annotate(&choice, &err);
    input_fini(&choice.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
