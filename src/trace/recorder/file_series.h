/* The finished files of --switch-output and --timestamp-filename. A zeroed struct is empty. */
#pragma once

#include "base/notes.h"
#include "trace/perfdata/writer.h"

struct file_series {
    VEC(uint64_t) stamps;           /* of the files that may yet have to be removed, oldest first */
    uint64_t stamp;                 /* the latest, in hundredths of a second since 1970 */
    uint64_t files, samples, bytes; /* of all, the removed ones included */
    struct buf latest;              /* its path */
};

void file_series_fini(struct file_series *series);
/*
 * Gives the writer's finished file the time of day in its name. Unless `most` is 0, it then removes
 * the oldest of the series beyond that many.
 */
int file_series_add(struct file_series *series, struct writer *writer, uint64_t most,
                    struct notes *notes);
