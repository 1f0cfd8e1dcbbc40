/* `stat report`: shows a recording of counts as `stat` would have. */
#pragma once

#include "cmd/stat/request.h"

/* The request has only the input, the breakdown and the output. This fills in the rest. */
int playback_run(struct stat_request *request, struct tally_error *err);
