/* The kind of machine that a result is from. */
#pragma once

#include "base/arena.h"

enum {
    PLATFORM_ARCHITECTURE,
    PLATFORM_PROCESSOR,
    PLATFORM_CPUS,
    PLATFORM_HYPERVISOR,
    PLATFORM_KERNEL,
    PLATFORM_TRAITS,
};

struct platform {
    const char *traits[PLATFORM_TRAITS];
};

/* Fails only on a shortage. The strings live in the arena. */
int platform_describe(struct platform *platform, struct arena *arena);
/* The trait's key in JSON. */
const char *platform_trait_name(size_t trait);
