#include "cli/cli.h"
#include "inspect/listing.h"

static const struct cli_syntax syntax = {
    .command = "list",
    .usage = "usage: tally list [--format json] [PATTERN]...\n\n"
             "Shows the events of this machine, and tries each to see whether you can count it. A "
             "pattern\n"
             "is a text to find in names and descriptions, a glob, a PMU, or one of the kinds "
             "hardware,\n"
             "cache, software, tool, pmu, tracepoint, vendor and preset. With none, an overview.\n",
    .examples = "  tally list                  an overview\n"
                "  tally list fault            search names and descriptions\n"
                "  tally list 'sched:*'        tracepoints by glob\n"
                "  tally list --format json software\n",
};

int command_list(int argc, char **argv)
{
    struct tally_error err;
    bool json = false;
    int words = argc;
    int rc = cli_parse_format(syntax, argc, argv, &json, &words, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    GUARD(catalog_fini) struct catalog catalog;
    if (catalog_build(&catalog, argv + words, (size_t)(argc - words)) < 0) {
        error_oom(&err);
        return cli_fail(&err, NULL);
    }

    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = look_wants_colour(STDOUT_FILENO)};
    if (json) {
        listing_json(&catalog, &out);
    } else if (words == argc) {
        listing_overview(&catalog, &look, &out);
    } else {
        if (!catalog.entries.len && !catalog.pmus.len)
            buf_puts(&out, "No event matches; 'tally list' gives an overview.\n");
        listing_text(&catalog, &look, &out);
    }
    return cli_print(&out);
}
