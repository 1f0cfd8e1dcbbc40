/* Source lines and inlined functions, from a binary's DWARF or Go's own table. */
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

/* Why debug information that exists gave less than it should. */
enum source_fault {
    SOURCE_SOUND,
    SOURCE_UNREADABLE,
    SOURCE_SHARED_FILE_MISSING,
    SOURCE_SPLIT_FILE_MISSING, /* lines are not affected */
    SOURCE_TOO_MANY_LINES,
    SOURCE_FAULTS
};

/* The latest that source_at() has met in the image. */
enum source_fault source_fault_of(const struct image *image);

struct debug_info;
void debug_info_free(struct debug_info *source);
