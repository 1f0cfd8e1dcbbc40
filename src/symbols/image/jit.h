/* The names that a runtime gives the code that it generates: perf maps and jitdump files. */
#pragma once

#include "base/notes.h"
#include "symbols/image/code_history.h"
#include "symbols/image/image.h"
#include "sys/proc.h"

/* Formats for notes. The first takes the process's name and jit_advice(), the second its name. */
#define JIT_UNNAMED_NOTE "the code that %s generates has no names: %s"
#define JIT_REUSED_NOTE \
    "%s put new code at addresses that it had used, and each keeps only one of its names"

struct jit {
    int map, dump; /* -1 until found; jit_close() closes them */
    char comm[COMM_SIZE];
    struct code_history history;
    struct arena arena;

    /* Its opener may set these. */
    bool dump_has_times; /* on the samples' clock; cleared if the dump says otherwise */
    uint64_t map_time;   /* the time that new lines of the map get */
    uint64_t map_size;   /* the map is read only this far */

    uint64_t map_read, dump_read;
    uint64_t dump_began, dump_time; /* its first time, and the latest that has been read */
    VEC(const char *) dump_names;
    struct map dump_name_at; /* by the code's latest address */
    size_t bytes;            /* its share of *all_bytes, which LIMIT_JIT_BYTES bounds */
    size_t *all_bytes;
    bool in_long_line; /* the map is being read in a line whose start has been used */
    bool reused;       /* an address has had two names, and the files do not say when */
    bool over_limit;
    uint64_t reused_at; /* the time of the load that set `reused` */
};

/* Sets image->jit, with no files. */
int jit_open(struct image *image, struct image_table *table, const char *comm);
void jit_close(struct jit *jit);
/* A runtime announces its jitdump by mapping it. */
bool jit_is_dump(const char *path);
/* Adds what the files have gained to the history. Until `is_whole`, a line needs its newline. */
int jit_refresh(struct jit *jit, bool is_whole);
/* The option that makes this runtime name its code. */
const char *jit_advice(const struct jit *jit);
/* Whether `tally record` can name this runtime's functions without such an option. */
bool jit_is_read_by_tally(const struct jit *jit);
void jit_note_limit(const struct jit *jit, struct notes *notes);
