/* The names that a runtime gives the code that it generates: perf maps and jitdump files. */
#pragma once

#include "symbols/image/image.h"
#include "sys/proc.h"

/* Formats for notes. The first takes the process's name and jit_advice(), the second its name. */
#define JIT_UNNAMED_NOTE "the code that %s generates has no names: %s"
#define JIT_REUSED_NOTE \
    "%s put new code at addresses that it had used, and each keeps only one of its names"

struct jit {
    int folder;    /* the process's own /tmp, held open so that it outlives the process */
    pid_t own_pid; /* in its namespace */
    uid_t uid;
    char comm[COMM_SIZE];
    int map, dump; /* -1 until found */
    uint64_t map_read, dump_read;
    uint32_t loads;
    bool in_long_line;     /* the map is being read in a line whose start has been used */
    bool reused;           /* an address has had two names */
    VEC(uint64_t) unnamed; /* sampled addresses that have no name yet */
};

/* Sets image->jit. Call it while the process runs. */
int jit_open(struct image *image, const char *comm);
/* The same for a process that has gone, from its files or -1. It takes the descriptors. */
int jit_open_files(struct image *image, const char *comm, int map, int dump);
void jit_close(struct jit *jit);
/* A runtime announces its jitdump by mapping it. */
bool jit_is_dump(const char *path);
int jit_use_dump(struct jit *jit, pid_t pid, const char *path);
/* Adds what the files have gained to image->names. */
int jit_refresh(struct image *image, struct arena *arena);
/* The option that makes this runtime name its code. */
const char *jit_advice(const struct jit *jit);
