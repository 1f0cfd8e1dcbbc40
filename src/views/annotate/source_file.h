/* The text of a source file that debug information names. */
#pragma once

#include "base/buf.h"
#include "model/profile/locations.h"

struct source_file {
    struct buf text;
    VEC(const char *) lines;
    struct buf note; /* why the text is missing, or why it may be out of date; otherwise empty */
    int failure;     /* the errno of a shortage or a disk error */
};

/*
 * Reads a function's source. It looks for ever shorter suffixes of the path below `folder`, if that
 * is given, and then for the path itself. A runtime's relative path is also tried below the usual
 * roots of sources. Outside the folder, root reads only what the path's author could read.
 * A source that is newer than the binary or the recording gets a note, and so does a missing one.
 * Only a shortage or a disk error fails, and leaves nothing to free.
 */
int source_file_read(struct source_file *file, const struct function *function, const char *folder,
                     const char *recording);
void source_file_fini(struct source_file *file);
/* Lines count from 1. Returns NULL if there is no such line. */
const char *source_file_line(const struct source_file *file, uint64_t number);
