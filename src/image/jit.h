/* The names that a runtime gives the code that it generates: perf maps and jitdump files. */
#pragma once

#include "image/image.h"
#include "sys/proc.h"

struct jit {
    int folder;    /* the process's own /tmp, which outlives it in this way */
    pid_t own_pid; /* in its namespace */
    uid_t uid;
    char comm[COMM_SIZE];
    int map, dump; /* -1 until found */
    uint64_t map_read, dump_read;
    uint32_t loads;
    bool reused;           /* an address has had two names */
    VEC(uint64_t) unnamed; /* sampled addresses that have no name yet */
};

/* Sets image->jit. Call it while the process runs. */
int jit_open(struct image *image, const char *comm);
void jit_close(struct jit *jit);
/* A runtime announces its jitdump by mapping it. */
bool jit_is_dump(const char *path);
void jit_use_dump(struct jit *jit, pid_t pid, const char *path);
/* Adds what the files have gained to image->names. */
int jit_refresh(struct image *image, struct arena *arena);
/* The option that makes this runtime name its code. */
const char *jit_advice(const struct jit *jit);
