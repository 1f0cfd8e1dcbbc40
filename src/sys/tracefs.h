/* Access to tracefs, where tracepoints and probes get their ids. */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor of its root. If tracefs is not mounted and the user may mount it, this makes
 * a detached mount, which ends with the descriptor. The error gives the cause and the fix.
 */
int tracefs_open(struct tally_error *err);

/* Explains why a file below the root could not be read. */
int tracefs_refusal(int code, const char *file, struct tally_error *err);
