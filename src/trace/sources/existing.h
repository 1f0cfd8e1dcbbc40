/* Records synthesized from /proc, for what existed before the recording began. */
#pragma once

#include "lib/counter/plan.h"
#include "trace/perfdata/sideband.h"

typedef int sideband_visitor(void *context, const struct sideband *change);

/* The names of the target's threads, and their mappings of code. */
int existing_tasks(const struct target *target, sideband_visitor *visit, void *context);
/* The kernel's text, if this user may know where it is. */
int existing_kernel(sideband_visitor *visit, void *context);
