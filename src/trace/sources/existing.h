/* Records synthesized from /proc, for what existed before the recording began. */
#pragma once

#include "lib/counter/plan.h"
#include "trace/perfdata/sideband.h"

typedef int sideband_visitor(void *context, const struct sideband *change);

/* The names of the target's threads, and their mappings of code. */
int existing_tasks(const struct target *target, sideband_visitor *visit, void *context);
/* The kernel's text, if this user may know where it is. */
int existing_kernel(sideband_visitor *visit, void *context);

/* `below` is the mapping before it, and zeroed for the first. */
typedef int maps_line_visitor(void *context, const struct sideband *below,
                              const struct sideband *mapping);

/* Visits each mapping in the text of a `maps` file, which it changes. */
int existing_mappings(pid_t pid, char *text, maps_line_visitor *visit, void *context);
/* Visits the records that one such mapping of code needs. */
int existing_code(const struct sideband *below, const struct sideband *code,
                  sideband_visitor *visit, void *context);
