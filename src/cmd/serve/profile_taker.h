/* Takes one profile: a recording into memory, summed as it arrives, and written for pprof. */
#pragma once

#include "cmd/serve/profile_target.h"

struct profile_options {
    uint64_t frequency;
    enum sampler sampler;
    char *const *command_line;
};

/*
 * It sleeps, and takes the process's signals: one that asks tally to stop ends the profile early.
 * With 0 seconds it opens the events and samples nothing. Besides the errors of
 * profile_target_select(), it returns -EAGAIN if such a signal came before the start.
 */
int profile_take(const struct profile_target *target, const struct profile_options *options,
                 uint64_t seconds, struct buf *out, struct tally_error *err);
