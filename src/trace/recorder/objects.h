/*
 * For --wall: the names of the variables that threads wait on. Only mappings of code are recorded,
 * so it looks in the binaries that have a frame in the waiting stack. A zeroed struct needs only
 * `writer`.
 */
#pragma once

#include "trace/perfdata/writer.h"
#include "trace/recorder/stack_builder.h"

struct object_store {
    struct writer *writer;
    struct map
        seen; /* a set of hashes, of a process's instance and an address in a binary's data */
};

void object_store_fini(struct object_store *store);
int object_store_add(struct object_store *store, const struct process *process, uint64_t addr,
                     struct call_stack stack);
