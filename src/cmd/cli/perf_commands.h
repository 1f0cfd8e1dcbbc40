/* What perf's clients ask of perf itself, and the answer for a command that only perf has. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Fills the error with what does that job here, and returns true, if it is a command of perf's. */
bool perf_command_explain(const char *name, struct tally_error *err);

/* `perf version`, with --build-options. */
int command_perf_version(int argc, char **argv);
/* `perf check feature`. The status is 0 if all of the features are there, and 1 if not. */
int command_perf_check(int argc, char **argv);
