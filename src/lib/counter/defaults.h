/* The bits of a core event's attr that its name leaves open, and that the machine decides. */
#pragma once

#include "lib/counter/plan.h"

/* Call it once the plan has all its groups. */
int defaults_apply(struct plan *plan, struct tally_error *err);
