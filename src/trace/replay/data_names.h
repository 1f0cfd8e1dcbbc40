/*
 * Names for data addresses: the variable, and the mapping. A replay keeps only mappings of code, so
 * this keeps all of them, from the replay's records of kind DATA_NAME_KINDS. A zeroed struct is
 * empty.
 */
#pragma once

#include "base/interner.h"
#include "trace/replay/replay.h"

#define DATA_NAME_KINDS (REPLAY_TASK | REPLAY_MAPPING)

struct data_names {
    struct process_table processes;
    VEC(struct mapped_object *) objects;
    struct interner index;
    struct arena arena;
    bool has_data_mappings;
};

struct data_location {
    const char *object;   /* such as "libc.so.6", "[heap]", "[anon]", "[kernel]" or "[unknown]" */
    const char *variable; /* mangled; NULL if none is known */
    bool is_unmapped;     /* as far as the recording says */
    uint64_t within;      /* the variable */
    /* Two addresses are the same memory if these are equal, even in different processes. */
    uint64_t space, place;
};

void data_names_fini(struct data_names *names);
/* Ignores records of other kinds. */
int data_names_take(struct data_names *names, const struct replayed_record *record);
/* Names the sample's data address. The strings last as long as `names` and the replay. */
int data_names_locate(struct data_names *names, struct replay *replay,
                      const struct replayed_sample *sampled, struct data_location *location);
