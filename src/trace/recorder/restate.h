/* Records made from the recorder's tables, for a file that begins in the middle of a recording. */
#pragma once

#include "trace/perfdata/writer.h"
#include "trace/recorder/tasks.h"

/*
 * Writes the names and mappings of the running tasks. A process's records have the time of its
 * birth, by which the names of its generated code are stored. Mappings of data come from /proc.
 */
int restate_tasks(struct writer *writer, const struct recorded_tasks *tasks, bool with_data);
