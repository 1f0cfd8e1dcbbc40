/*
 * The binaries that the recorder holds for names and unwinding. A descriptor keeps a deleted file's
 * blocks in use, so a file that is new or has been deleted moves into memory, and one that no
 * process maps is let go. A zeroed struct is empty.
 */
#pragma once

#include "symbols/image/binary.h"

struct held_files {
    VEC(struct held_file) files;
    uint64_t copied;           /* bytes in memory */
    uint64_t copied_at_sweep;  /* after the latest one */
    uint64_t began;            /* by the clock of file times */
    uint64_t last_descriptor;  /* of the latest file */
    uint64_t most_descriptors; /* beyond it, too few would be left for other work */
};

void held_files_fini(struct held_files *held);
/* Whether the file has been made or changed since the first call. */
bool held_files_is_new(struct held_files *held, const struct stat *info);
/* Call it once image->binary is set. */
int held_files_add(struct held_files *held, struct image *image);
/* Whether memory or descriptors are short enough to sweep before opening another file. */
bool held_files_are_many(const struct held_files *held);
/* An image is in use if its `last_used` is `now`. Each that is let go is retired. */
void held_files_sweep(struct held_files *held, uint64_t now);
