/*
 * A recording that is a folder, as `perf record --threads` and `--kcore` make. The file `data` is
 * its head, and has the descriptions. Each `data.N` is a part, with the records of some CPUs.
 */
#pragma once

#include <sys/stat.h>

#include "trace/perfdata/reader.h"

/* Replaces the reader's descriptor, which is of a folder, and *status by those of the head. */
int folder_open_head(struct perfdata_reader *reader, struct stat *status, struct tally_error *err);
/* Opens the parts if the reader has a head. `path` names the folder or the head. */
int folder_open(struct perfdata_reader *reader, const char *path, struct tally_error *err);
void folder_free(struct folder *folder);

/* As reader_next(), after the head's own records. They come only roughly in time order. */
int folder_next(struct perfdata_reader *reader, const struct perf_event_header **record,
                struct tally_error *err);
/* Adds the bytes of the parts, and those that have been read. `folder` may be NULL. */
void folder_add_progress(const struct folder *folder, uint64_t *done, uint64_t *size);
