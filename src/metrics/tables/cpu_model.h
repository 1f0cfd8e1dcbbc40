/* CPU models as the kernel's mapfile.csv names them. */
#pragma once

#include "lib/event/pmu.h"

/*
 * Returns an id such as "GenuineIntel-6-8F-8", an Arm core's MIDR, or "" if it is unknown. `core`
 * picks one model on a machine that has several, and may be NULL. PERF_CPUID overrides the id, as
 * it does for perf. A shortage is left to pmu_table_check().
 */
const char *cpu_model_id(struct pmu_table *pmus, const struct pmu *core, struct arena *arena);
/* The folder of pmu-events/arch that has such a model. */
const char *cpu_model_architecture(const char *id);

/*
 * Returns 1 if the id matches the pattern, 0 if not, or a negative errno. A MIDR matches that
 * revision and later ones. Any other pattern is a regular expression, which may leave out an x86
 * stepping.
 */
int cpu_model_matches(const char *pattern, const char *id);
/* The same for a regular expression, which must match the whole text. */
int cpu_model_regex_matches(const char *pattern, const char *text);
