/* A command line as one argument, split into words as a shell would, with nothing expanded. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Sets *argv to a NULL-terminated list. Syntax that needs a shell is an error. */
int words_split(const char *line, struct arena *arena, char *const **argv, struct tally_error *err);
/* An argv that runs the line with /bin/sh, or NULL without memory. */
char *const *words_for_shell(const char *line, struct arena *arena);
