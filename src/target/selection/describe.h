/* Describes a selection in plain words. */
#pragma once

#include "lib/counter/tracker.h"
#include "target/selection/selection.h"

/* perf's title: "'ls -l'", "'system wide'", "process id '12'". */
void describe_title(const struct selection *selection, struct buf *out);
/* "sort and its 4 threads". `set` adds what a run found out, and may be NULL. Fails only on a
 * shortage. */
int describe_target(const struct selection *selection, const struct counter_set *set,
                    struct buf *out);
/* "user and kernel" */
const char *describe_levels(const struct plan *plan);
/* The last part of the command's path. */
const char *describe_command(const struct selection *selection);
