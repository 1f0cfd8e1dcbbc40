#include "cmd/cli/selection_options.h"
#include "cmd/list/listing.h"
#include "cmd/list/perf_listing.h"

enum {
    OPT_RAW_DUMP = CLI_LONG_ONLY + 1,
    OPT_NO_DESC,
};

static const struct cli_option options[] = {
    FORMAT_OPTIONS,
    {OPT_RAW_DUMP, "raw-dump", NULL, "only the names of what this machine can count"},
    {OPT_NO_DESC, "no-desc", NULL, "perf's list, without descriptions"},
    {'d', "desc"},
    {'o', "output", "FILE", "write to FILE, not to stdout"},
    EVENTS_DIR_OPTION,
};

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
    bool json, raw, no_descriptions;
    const char *output;
    struct tables *tables;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct list_options *chosen = context;
    switch (option->id) {
    case OPT_EVENTS_DIR:
        return vec_push(&chosen->tables->paths, text) < 0 ? error_oom(err) : 0;
    case 'o':
        chosen->output = text;
        return 0;
    case OPT_RAW_DUMP:
        chosen->raw = true;
        return 0;
    case OPT_NO_DESC:
    case 'd':
        chosen->no_descriptions = option->id == OPT_NO_DESC;
        return 0;
    default:
        return cli_take_format(&chosen->json, option, text, err);
    }
}

static void add_own_listing(const struct catalog *catalog, const struct list_options *chosen,
                            bool has_patterns, struct buf *out)
{
    struct look look = {.colour = !chosen->output && look_wants_colour(STDOUT_FILENO)};
    if (chosen->json) {
        listing_json(catalog, out);
    } else if (!has_patterns) {
        listing_overview(catalog, &look, out);
    } else {
        if (!catalog->entries.len && !catalog->pmus.len && !catalog->metrics.entries.len)
            buf_puts(out, "No event matches; 'tally list' gives an overview.\n");
        listing_text(catalog, &look, out);
    }
}

static int list(const struct list_options *chosen, char **patterns, size_t count,
                struct tally_error *err)
{
    if (chosen->raw && chosen->json)
        return error_set(err, EINVAL, "--raw-dump and JSON cannot be combined");
    GUARD(catalog_fini) struct catalog catalog;
    TRY(catalog_build(&catalog, chosen->tables, patterns, count, err));
    bool as_perf = chosen->raw || (chosen->no_descriptions && !chosen->json) || cli_runs_as_perf();
    if (as_perf)
        catalog_keep_kinds(&catalog, patterns, count);
    GUARD(buf_fini) struct buf out = {0};
    if (!as_perf)
        add_own_listing(&catalog, chosen, count > 0, &out);
    else if (chosen->raw)
        perf_listing_names(&catalog, &out);
    else if (chosen->json)
        perf_listing_json(&catalog, &out);
    else
        perf_listing_text(&catalog, !chosen->no_descriptions, &out);
    return cli_write(chosen->output, &out, err);
}

int command_list(int argc, char **argv)
{
    struct tally_error err;
    int words = argc;
    GUARD(tables_fini) struct tables tables = {0};
    struct list_options chosen = {.tables = &tables};
    int rc = cli_parse(&syntax, argc, argv, handle, &chosen, &words, &err);
    if (rc == 0)
        rc = list(&chosen, argv + words, (size_t)(argc - words), &err);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
