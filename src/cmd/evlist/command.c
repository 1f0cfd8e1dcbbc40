#include "cmd/cli/input_options.h"
#include "views/contents/contents.h"

enum {
    OPT_TRACE_FIELDS = CLI_LONG_ONLY,
};

static const struct cli_option options[] = {
    {.help = "Options"},
    INPUT_OPTION,
    {'F', "freq", NULL, "each event's rate or period"},
    {'g', "group", NULL, "the events of a group on one line"},
    {'v', "verbose", NULL, "every attribute that is set"},
    {OPT_TRACE_FIELDS, "trace-fields", NULL, "the fields of tracepoints"},
    {'f', "force"},
};

static const struct cli_syntax syntax = {
    .command = "evlist",
    .usage = "usage: tally evlist [OPTION]...\n\n"
             "Lists the events of a recording.\n",
    .examples = "  tally evlist -F\n"
                "  tally evlist -v -i old.data\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct evlist_request {
    struct input_options input;
    struct event_listing listing;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct evlist_request *request = context;
    struct event_listing *listing = &request->listing;
    listing->rates |= option->id == 'F';
    listing->groups |= option->id == 'g';
    listing->attributes |= option->id == 'v';
    listing->trace_fields |= option->id == OPT_TRACE_FIELDS;
    if (listing->groups && (listing->rates || listing->attributes || listing->trace_fields))
        return error_set(err, EINVAL, "--group cannot be combined with -F, -v or --trace-fields");
    return input_handle(&request->input, option, text, err);
}

static int list_events(struct replay *replay, const void *listing, struct buf *out,
                       struct tally_error *err)
{
    return contents_events(replay, listing, out, err);
}

int command_evlist(int argc, char **argv)
{
    struct tally_error err;
    struct evlist_request request = {0};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    if (rc == 0)
        rc = input_refuse_word(syntax.command, argv[words], &err)
                 ?: input_print(&request.input, list_events, &request.listing, &err);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
