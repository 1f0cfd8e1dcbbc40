/*
 * One recording into memory, from which profiles are cut one after another. Opening the events and
 * reading the target's binaries cost more than seconds of sampling, so they are not repeated for
 * each. It sleeps, and takes the process's signals: one that asks tally to stop ends it.
 */
#pragma once

#include "cmd/serve/profile_target.h"

struct profile_options {
    uint64_t frequency;
    enum sampler sampler;
    char *const *command_line;
};

struct profile_taker;

/*
 * A trial opens the events and samples nothing. Besides the errors of profile_target_select(), it
 * returns -EAGAIN after a signal. Call profile_taker_free() even on failure.
 */
int profile_taker_open(struct profile_taker **out, const struct profile_target *target,
                       const struct profile_options *options, bool is_trial,
                       struct tally_error *err);
void profile_taker_free(struct profile_taker *taker);

/* Writes the profile of the next seconds, or of less if the recording ends. */
int profile_taker_take(struct profile_taker *taker, uint64_t seconds, struct buf *out,
                       struct tally_error *err);
/* Follows the target until `fd` is readable, the recording ends, or the time `until`. */
void profile_taker_idle(struct profile_taker *taker, int fd, uint64_t until);
/* False once it has ended, has lost samples, or has come to miss a part of its target. */
bool profile_taker_can_go_on(const struct profile_taker *taker);
bool profile_taker_was_signalled(const struct profile_taker *taker);
