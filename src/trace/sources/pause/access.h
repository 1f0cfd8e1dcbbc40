/* What the pause sampler can be asked for, and whom this user may pause. */
#pragma once

#include "trace/sources/setup.h"

/* Finds the plan's member that is to be sampled, or says why the setup cannot be served. */
int pause_check_setup(const struct setup *setup, struct member **clock, struct tally_error *err);
/* Fails if this user may not pause the setup's target. */
int pause_check_target(const struct target *target, struct tally_error *err);
