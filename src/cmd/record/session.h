/* `tally record` as a whole. */
#pragma once

#include "trace/recorder/setup.h"

/* Sets *status to what tally exits with. On a negative result, the error is still to be shown. */
int record_run(struct setup *setup, int *status, struct tally_error *err);
