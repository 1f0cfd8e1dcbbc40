#include "cmd/merge/merge.h"

#include "base/bounds.h"
#include "cmd/cli/cli.h"
#include "io/sink.h"

enum {
    OPT_FORMAT = CLI_LONG_ONLY,
    OPT_DEFINE,
    OPT_STRICT,
};

static const struct cli_option options[] = {
    {.help = "Options"},
    {OPT_FORMAT, "format", "FORMAT", .choices = cli_text_or_json},
    {'o', "output", "FILE", "write to FILE, not to stdout"},
    {OPT_DEFINE, "metric", "NAME=EXPR", "compute one more metric from the sums"},
    {OPT_STRICT, "strict", NULL, "exit 125 if a rank is missing, repeated, cut or failed"},
};

static const struct cli_syntax syntax = {
    .command = "merge",
    .usage =
        "usage: tally merge [OPTION]... FILE...\n\n"
        "Adds up the results of a parallel job's ranks, and shows how they are spread.\n"
        "Each FILE is from 'tally stat --format json' or from regions, or is a folder of them.\n",
    .examples = "  mpirun tally stat --format json -o run-%r.json ./app\n"
                "  tally merge run-*.json\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct merge_options {
    const char *output;
    string_vec definitions;
    bool json, strict;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct merge_options *chosen = context;
    chosen->strict |= option->id == OPT_STRICT;
    if (option->id == OPT_DEFINE)
        return vec_push(&chosen->definitions, text) < 0 ? error_oom(err) : 0;
    if (option->id == 'o')
        chosen->output = streq(text, "-") ? NULL : text;
    return option->id == OPT_FORMAT ? cli_take_format(&chosen->json, option, text, err) : 0;
}

static void warn(const struct merge *merge)
{
    size_t count = merge->problems.len;
    for (size_t i = 0; i < count; i++) {
        const struct merge_problem *problem = &merge->problems.items[i];
        if (i < LIMIT_PROBLEMS_SHOWN || !problem->path)
            say("tally: warning: %s", problem->text);
    }
    if (count > LIMIT_PROBLEMS_SHOWN)
        say("tally: warning: --format json lists all %zu problems", count);
}

static int merge_files(const struct merge_options *chosen, char **paths, int count,
                       struct tally_error *err)
{
    if (!count)
        return error_set_hint(err, EINVAL, "name the ranks' files, such as run-*.json",
                              "there is nothing to merge");
    GUARD(merge_fini) struct merge merge = {0};
    for (int i = 0; i < count; i++)
        TRY(merge_add(&merge, paths[i], err));
    vec_each(definition, &chosen->definitions)
        TRY(merge_define(&merge, *definition, err));
    if (merge_finish(&merge) < 0)
        return error_oom(err);
    warn(&merge);
    if (!merge.files)
        return error_set_hint(err, ENODATA,
                              "make them with 'tally stat --format json -o run-%r.json'",
                              "none of the files is a result");
    GUARD(buf_fini) struct buf out = {0};
    bool to_terminal = !chosen->output && isatty(STDOUT_FILENO);
    if (chosen->json)
        merge_json(&merge, &out);
    else
        merge_text(&merge,
                   &(struct look){to_terminal && look_wants_colour(STDOUT_FILENO),
                                  to_terminal ? "," : NULL},
                   &out);
    TRY(cli_write(chosen->output, &out, err));
    if (chosen->strict && merge.problems.len)
        return error_set(err, ENODATA, "--strict: the job's results are not whole");
    return 0;
}

int command_merge(int argc, char **argv)
{
    struct tally_error err;
    struct merge_options chosen = {0};
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &chosen, &words, &err);
    if (rc == 0)
        rc = merge_files(&chosen, argv + words, argc - words, &err);
    vec_fini(&chosen.definitions);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
