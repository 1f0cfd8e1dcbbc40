/* What the processor says about itself. */
#pragma once

#include "base/util.h"

/* The name of the hypervisor that this kernel runs under, or NULL if none is known. */
const char *cpuid_hypervisor(void);
/*
 * The core PMU's general-purpose counters, or 0 if the processor does not say. `fixed` tells
 * whether cycles, instructions and reference cycles have counters of their own, as on Intel.
 */
unsigned cpuid_counters(bool *fixed);
