/* What the command line of `record` asks for. */
#pragma once

#include "trace/recorder/session.h"

struct record_request {
    struct setup setup;
    bool verbose, dry_run;
};

/* run.c. Returns the exit status. */
int record_run(struct record_request *request);
