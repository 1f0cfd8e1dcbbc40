/* The text of a source file that debug information names. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct source_file {
    struct buf text;
    VEC(const char *) lines;
    struct buf note; /* why there is no text, or why it may be the wrong one; else empty */
};

/*
 * Looks below `folder`, if there is one, for ever shorter ends of the path; then at the path.
 * Outside the folder, root reads only what `author`, who gave the path, could read.
 * `build_outputs` are the binary and the recording: a source that is newer than either has changed.
 */
void source_file_read(struct source_file *file, const char *path, uid_t author, const char *folder,
                      const char *const build_outputs[2]);
void source_file_fini(struct source_file *file);
/* Lines count from 1. NULL if there is no such line. */
const char *source_file_line(const struct source_file *file, uint64_t number);
