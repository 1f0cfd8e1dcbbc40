/* The source files of one process. V8 keeps places in them as offsets, so their lines are counted.
 */
#pragma once

#include "stacks/runtime/lines.h"
#include "stacks/v8/heap.h"

struct v8_script {
    char *path;
    line_vec lines; /* empty if its text could not be read */
};

/* A zeroed struct is empty. */
struct v8_scripts {
    struct map by_identity;
    VEC(struct v8_script) scripts;
    size_t bytes;
};

void v8_scripts_fini(struct v8_scripts *scripts);
/* Returns its index, or MAP_NONE. */
uint32_t v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t script);
/* A number that stays with the script when it moves. */
uint64_t v8_script_id(struct v8_heap *heap, uint64_t script);

/* An entry of a table of source positions. */
struct v8_position {
    int64_t code_offset;
    uint64_t source;
};

/* Moves on from the entry before, which is zeroed at first. False at the end. */
bool v8_position_next(struct cursor *table, struct v8_position *position);

/* Which inlined call the position is in, from 1; or 0. */
static inline uint32_t v8_source_inlining(uint64_t source)
{
    return source >> 31 & 0xffff;
}

/* 0 if it is not known. */
uint32_t v8_source_line(const struct v8_scripts *scripts, uint32_t script, uint64_t source);
