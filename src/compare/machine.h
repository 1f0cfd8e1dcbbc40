/* The kind of machine that a result is from. */
#pragma once

#include "base/arena.h"

enum {
    MACHINE_ARCHITECTURE,
    MACHINE_PROCESSOR,
    MACHINE_CPUS,
    MACHINE_HYPERVISOR,
    MACHINE_KERNEL,
    MACHINE_TRAITS,
};

struct machine {
    const char *traits[MACHINE_TRAITS];
};

void machine_describe(struct machine *machine, struct arena *arena);
/* As in JSON. */
const char *machine_trait_name(size_t trait);
