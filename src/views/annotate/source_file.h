/* The text of a source file that debug information names. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct source_file {
    struct buf text;
    VEC(const char *) lines;
    struct buf note; /* why the text is missing, or why it may be out of date; otherwise empty */
    int failure;     /* the errno of a shortage or a disk error */
};

/*
 * Looks for ever shorter suffixes of the path below `folder`, if that is given, and then for the
 * path itself. Outside the folder, root reads only what `author`, who gave the path, could read.
 * `build_outputs` are the binary and the recording; a source that is newer than either gets a note.
 * A missing file also gets a note. Only a shortage or a disk error fails, and leaves nothing to
 * free.
 */
int source_file_read(struct source_file *file, const char *path, uid_t author, const char *folder,
                     const char *const build_outputs[2]);
void source_file_fini(struct source_file *file);
/* Lines count from 1. Returns NULL if there is no such line. */
const char *source_file_line(const struct source_file *file, uint64_t number);
