/* What the processor says about itself. */
#pragma once

#include "base/util.h"

/* The hypervisor that this kernel runs under. After NULL, errno tells a shortage from none. */
const char *cpuid_hypervisor(void);
enum {
    CPUID_MODEL_SIZE = 48
};

/* "GenuineIntel-6-8F-8": vendor, family, model and stepping. Empty except on x86. */
void cpuid_model(char id[CPUID_MODEL_SIZE]);
/* The rate of the time-stamp counter, or 0 if there is none. It may take 10 ms to measure. */
double cpuid_tsc_hz(void);
/*
 * The core PMU's general-purpose counters, or 0 if the processor does not say. `fixed` tells
 * whether cycles, instructions and reference cycles have counters of their own, as on Intel.
 */
unsigned cpuid_counters(bool *fixed);
