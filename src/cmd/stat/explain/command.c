#include "cmd/stat/explain/explain.h"
#include "cmd/stat/options.h"
#include "lib/counter/fallback.h"

static const struct cli_syntax syntax = {
    .command = "explain",
    .usage =
        "usage: tally explain [OPTION]... [--] [COMMAND [ARGUMENT]...]\n\n"
        "Takes the command line of 'tally stat' and prints what that would count and open, with\n"
        "every fallback that can be foreseen. It opens nothing and runs nothing.\n",
    .examples = "  tally explain make -j8               what is counted by default\n"
                "  tally explain -a -C 0 -e cs sleep 1  what only sets the duration\n"
                "  tally explain -e r43003c true        the fields of a raw event-select value\n"
                "  tally explain --format json -e cs ls\n",
};

static int explain(struct stat_request *request, int *status, struct tally_error *err)
{
    TRY(error_if_shortage(err, fallback_predict(&request->selection.plan)));
    GUARD(buf_fini) struct buf out = {0};
    struct look look = {.colour = look_wants_colour(STDOUT_FILENO)};
    TRY(request->format == FORMAT_JSON ? explain_json(request, &out, err)
                                       : explain_text(request, &look, &out, err));
    *status = cli_print(&out);
    return 0;
}

int command_explain(int argc, char **argv)
{
    return stat_options_run(syntax, argc, argv, explain);
}
