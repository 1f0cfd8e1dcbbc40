/* What `script` prints for a recording of counts: a line for each event, CPU, thread and round. */
#pragma once

#include "trace/perfdata/counts.h"
#include "views/script/script.h"

/* The replay must have been opened, and not read. */
int script_print_counts(const struct script_options *options, struct replay *replay,
                        struct tally_error *err);
