/* Source lines and inlined functions, from a binary's DWARF. */
#pragma once

#include "base/bounds.h"
#include "symbols/image/image.h"

struct source_frame {
    const char *function; /* mangled where it has such a name; NULL if it has none */
    const char *path;     /* of the source file; NULL if that is not known */
    uint32_t line;
    uid_t author; /* of the debug information that gave the path */
};

/*
 * Writes up to LIMIT_SOURCE_FRAMES frames, innermost first, and returns how many: 0 without debug
 * information. All but the last were inlined, and each later one has the line of that call. The
 * strings last as long as the image's binary.
 */
size_t source_at(struct image *image, uint64_t file_off, struct source_frame *frames);

struct debug_info;
void debug_info_free(struct debug_info *source);
