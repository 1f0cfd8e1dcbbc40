/* What the command line of `record` asks for. */
#pragma once

#include "trace/recorder/session.h"

struct record_request {
    struct setup setup;
    bool verbose, dry_run;
};

/* `text` may be NULL, or a list such as "60s,signal". */
int switch_option_parse(struct output_policy *policy, const char *text, struct tally_error *err);
/* run.c. Returns the exit status. */
int record_run(struct record_request *request);
