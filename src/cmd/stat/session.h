/* `tally stat` as a whole: the runs, the report and the exit status. */
#pragma once

#include "cmd/stat/request.h"
#include "target/launch/spawn.h"

/* Sets *status to what tally exits with. On a negative result, the error is still to be shown. */
int session_run(struct stat_request *request, int *status, struct tally_error *err);
