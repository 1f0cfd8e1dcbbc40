/* The options of `stat`, which `explain` takes too. */
#pragma once

#include "cli/cli.h"
#include "stat/request.h"

/* Fills and prepares the request. `syntax` brings the help's texts. May return CLI_HELPED. */
int stat_options_parse(struct cli_syntax syntax, int argc, char **argv, struct request *request,
                       struct tally_error *err);
