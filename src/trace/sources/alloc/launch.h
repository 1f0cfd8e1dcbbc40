/* Gets the library into the command. */
#pragma once

#include "base/error.h"

/* Fails if the dynamic linker would not preload anything into that command. */
int launch_check_command(const char *command, struct tally_error *err);
/* Stores the library in a file, and names it and the channel in the environment. */
int launch_set_environment(int segment, uint64_t token, struct tally_error *err);
