/* `tally stat` as a whole: the runs, the report and the exit status. */
#pragma once

#include "stat/request.h"

enum {
    EXIT_TALLY_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Sets *status to what tally exits with. On a negative result, the error is still to be shown. */
int session_run(struct request *request, int *status, struct tally_error *err);
