/*
 * BPF objects that are built into the command. The build has libbpf turn each into a loader
 * program, which has the kernel resolve the offsets in its own structs. That takes a tenth of the
 * time of reading the kernel's BTF here. Nothing is pinned, so all goes with the descriptors.
 */
#pragma once

#include "base/error.h"

enum {
    BPF_MOST_MAPS = 8,
    BPF_MOST_PROGRAMS = 3,
    BPF_NAME_BYTES = 24,
};

/* scripts/embed-bpf.c writes these. */
struct embedded_bpf {
    const char *data;
    uint32_t data_size;
    const char *instructions;
    uint32_t instructions_size;
    char maps[BPF_MOST_MAPS][BPF_NAME_BYTES], programs[BPF_MOST_PROGRAMS][BPF_NAME_BYTES];
};

/* A zeroed struct is not loaded. */
struct loaded_bpf {
    const struct embedded_bpf *object;
    int maps[BPF_MOST_MAPS], programs[BPF_MOST_PROGRAMS];
};

/*
 * The maps whose names begin with `sized_map`, unless it is NULL, get that many entries. The error
 * says what would allow BPF.
 */
int loaded_bpf_init(struct loaded_bpf *bpf, const struct embedded_bpf *object,
                    const char *sized_map, uint32_t entries, struct tally_error *err);
void loaded_bpf_fini(struct loaded_bpf *bpf);
/* Whether this process has those that loading a program takes. */
bool bpf_has_capabilities(void);

/* The descriptor of the program or the map with that name. */
int loaded_bpf_program(const struct loaded_bpf *bpf, const char *name);
int loaded_bpf_map(const struct loaded_bpf *bpf, const char *name);
int loaded_bpf_set(const struct loaded_bpf *bpf, const char *map, const void *key,
                   const void *value);
int loaded_bpf_get(const struct loaded_bpf *bpf, const char *map, const void *key, void *value);
/* The key after `after`, or with NULL the first; -ENOENT at the end. */
int loaded_bpf_next(const struct loaded_bpf *bpf, const char *map, const void *after, void *key);
/* Runs a program of the type "tp_btf" at its tracepoint, until the returned descriptor is closed.
 */
int loaded_bpf_attach(const struct loaded_bpf *bpf, const char *program);
/* Adds how often the kernel has skipped a program, since it was running on that CPU already. */
int loaded_bpf_count_misses(const struct loaded_bpf *bpf, uint64_t *misses);
/* Calls a program of the type "syscall", which may change its argument. */
int loaded_bpf_call(const struct loaded_bpf *bpf, const char *program, void *argument, size_t size);
