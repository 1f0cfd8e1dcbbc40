/* The files that hold what was stripped from a binary. Only local ones, and only of its build. */
#pragma once

#include "symbols/image/binary.h"

#define DEBUG_ROOT "/usr/lib/debug"

struct build_id_text {
    char text[2 * BUILD_ID_BYTES + 1];
};

const char *build_id_text(struct build_id_text *out, const uint8_t *id, size_t size);

/* The most complete file of that build in the folders that are arranged by build ID, or NULL. */
struct binary *debug_file_by_id(const struct search_paths *paths, const uint8_t *id, size_t size,
                                int *failure);
/* Sets image->binary->debug if there is a more complete file. It looks only once. */
void debug_file_find(struct image *image);
/* The file that dwz has moved a part of the DWARF of `owner` to, or NULL. */
struct binary *debug_file_shared(const struct binary *owner, const struct search_paths *paths,
                                 const char *name, const uint8_t *id, size_t size);

bool binary_has_dwarf(const struct binary *binary);
