/* A recording's metadata. In a pipe, all of it precedes the first sample. */
#pragma once

#include "trace/replay/replay.h"

/* Appends "key : value" lines, with perf's keys. Nothing is escaped. */
int replay_header(struct replay *replay, struct arena *arena, string_vec *lines);
/* The recorder's command line; "" if the file has none. */
const char *replay_command(struct replay *replay, struct arena *arena);
/* Writes "{cycles,instructions}", not escaped. */
void replay_group_name(struct replay *replay, struct file_group group, struct buf *out);
