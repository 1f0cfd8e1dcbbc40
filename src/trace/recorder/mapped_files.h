/* Finds and opens the ELF file behind a mapping of a running process. A zeroed struct is empty. */
#pragma once

#include "trace/perfdata/sideband.h"
#include "trace/recorder/held_files.h"

struct mapped_files {
    VEC(struct known_file) known;
    struct map by_key;
    struct held_files held;
};

void mapped_files_fini(struct mapped_files *files);
/* Lets go of files that are not in use, and keeps no pointer to an image that is then stale. */
int mapped_files_sweep(struct mapped_files *files, uint64_t now);
/*
 * Sets mapping->image, with its binary if that can be read; its build ID then identifies it. For an
 * ELF file inside the mapped one, it also makes mapping->file_off an offset in that.
 */
int mapped_files_open(struct mapped_files *files, struct image_table *images,
                      const struct sideband *change, struct mapping *mapping);
