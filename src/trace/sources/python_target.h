/* Whether a target looks like Python before it runs, which is when the sampler is chosen. */
#pragma once

#include "target/selection/selection.h"

/* By the name of its program, or by a script's first line. Returns 1, 0 or a shortage. */
int target_is_python(const struct selection *selection);
