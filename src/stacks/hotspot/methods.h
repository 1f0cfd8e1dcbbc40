/* The Java methods of one process. A class can be unloaded, so each answer is checked again. */
#pragma once

#include "stacks/hotspot/vmstructs.h"
#include "stacks/runtime/lines.h"

struct java_method {
    uint64_t identity, checked_at;
    uint64_t doubted_until; /* samples up to then may be of the last method at its address */
    uint64_t bytecode;      /* its address */
    uint32_t bytecode_size;
    uint32_t function; /* 0 if there is no method */
    line_vec lines;
};

/* A zeroed struct is empty. */
struct java_methods {
    struct map by_address;
    VEC(struct java_method) methods;
    size_t bytes;
    uint64_t stale_before; /* what was checked earlier has to be checked again */
};

void java_methods_fini(struct java_methods *methods);
/* Tells a class from the last one at its address. */
uint64_t java_class_mark(struct remote *memory, const struct vm_layout *layout, uint64_t class);
/* NULL unless that address surely held a method. The result lasts until the next call. */
const struct java_method *java_methods_find(struct java_methods *methods,
                                            struct runtime_reader *reader,
                                            const struct vm_layout *layout, uint64_t addr);
