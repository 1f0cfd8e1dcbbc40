/* Records made from /proc, for what was there before the recording began. */
#pragma once

#include "trace/perfdata/sideband.h"

typedef int sideband_visitor(void *context, const struct sideband *change);

/* The names of the process's threads, and its mappings of code. A process that has gone has none.
 */
int existing_process(pid_t pid, sideband_visitor *visit, void *context);
/* The kernel's text, if this user may know where it is. */
int existing_kernel(sideband_visitor *visit, void *context);
