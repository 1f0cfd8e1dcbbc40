/* A command line as one argument, split into words as a shell would, with nothing expanded. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Gives words that end with NULL. What only a shell could do is an error. */
int words_split(const char *line, struct arena *arena, char *const **argv, struct tally_error *err);
/* The words that have /bin/sh run the line; NULL without memory. */
char *const *words_for_shell(const char *line, struct arena *arena);
