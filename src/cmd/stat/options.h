/* The options of `stat`, which `explain` takes too. */
#pragma once

#include "cmd/cli/cli.h"
#include "cmd/stat/request.h"

/* Sets the exit status. On a negative result, the error is still to be shown. */
typedef int request_runner(struct stat_request *request, int *status, struct tally_error *err);

/* A whole command that takes all of stat's options. `syntax` brings the help's texts. */
int stat_options_run(struct cli_syntax syntax, int argc, char **argv, request_runner *run);
