/* A process's mappings as /proc last showed them. A zeroed struct is empty. */
#pragma once

#include "trace/sources/existing.h"

struct known_region {
    uint64_t start, end;
    uint64_t identity; /* a hash of all that a record of it would say */
    bool is_code;
    bool is_stack; /* the first thread's, or memory above a guard */
};

struct known_mappings {
    VEC(struct known_region) regions; /* by address */
};

void mappings_fini(struct known_mappings *mappings);
/* Takes the text of a `maps` file, which it changes, and visits the code that is new. */
int mappings_update(struct known_mappings *mappings, pid_t pid, char *text, sideband_visitor *visit,
                    void *context);
const struct known_region *mappings_find(const struct known_mappings *mappings, uint64_t addr);
/* How many bytes from `sp` on may be stack, up to LIMIT_LIVE_STACK. */
size_t mappings_stack_size(const struct known_mappings *mappings, uint64_t sp);
