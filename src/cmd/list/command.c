#include "cmd/cli/selection_options.h"
#include "cmd/list/listing.h"

static const struct cli_option options[] = {FORMAT_OPTIONS, EVENTS_DIR_OPTION};

static const struct cli_syntax syntax = {
    .command = "list",
    .usage =
        "usage: tally list [OPTION]... [PATTERN]...\n\n"
        "Shows the events and metrics of this machine, and tries each to see whether you can use\n"
        "it. A pattern is a text to find in names and descriptions, a glob, a PMU, a group of\n"
        "metrics, or one of the kinds hardware, cache, software, tool, pmu, tracepoint, vendor,\n"
        "preset, metric and metricgroup. With none, an overview.\n",
    .examples = "  tally list                  an overview\n"
                "  tally list fault            search names and descriptions\n"
                "  tally list 'sched:*'        tracepoints by glob\n"
                "  tally list metric           what 'tally stat -M' can compute here\n"
                "  tally list --format json software\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct list_options {
    bool *json;
    struct tables *tables;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    const struct list_options *chosen = context;
    if (option->id != OPT_EVENTS_DIR)
        return cli_take_format(chosen->json, option, text, err);
    return vec_push(&chosen->tables->paths, text) < 0 ? error_oom(err) : 0;
}

int command_list(int argc, char **argv)
{
    struct tally_error err;
    bool json = false;
    int words = argc;
    GUARD(tables_fini) struct tables tables = {0};
    int rc = cli_parse(&syntax, argc, argv, handle, &(struct list_options){&json, &tables}, &words,
                       &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    GUARD(catalog_fini) struct catalog catalog;
    if (catalog_build(&catalog, &tables, argv + words, (size_t)(argc - words), &err) < 0)
        return cli_fail(&err, NULL);

    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = look_wants_colour(STDOUT_FILENO)};
    if (json) {
        listing_json(&catalog, &out);
    } else if (words == argc) {
        listing_overview(&catalog, &look, &out);
    } else {
        if (!catalog.entries.len && !catalog.pmus.len && !catalog.metrics.entries.len)
            buf_puts(&out, "No event matches; 'tally list' gives an overview.\n");
        listing_text(&catalog, &look, &out);
    }
    return cli_print(&out);
}
