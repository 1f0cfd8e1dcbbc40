/* CPU models as the kernel's mapfile.csv names them. */
#pragma once

#include "lib/event/pmu.h"

/*
 * "GenuineIntel-6-8F-8", or an Arm core's MIDR; "" if it is unknown. `core` picks among the models
 * of a machine that has several, and may be NULL. PERF_CPUID overrides it, as it does for perf.
 */
const char *model_id(const struct pmu *core, struct arena *arena);
/* The folder of pmu-events/arch that has such a model. */
const char *model_architecture(const char *id);

/*
 * 1 if the id is the pattern's, 0 if not, or -EINVAL. A MIDR stands for that revision and later
 * ones; any other pattern is a regular expression, which may leave out an x86 stepping.
 */
int model_matches(const char *pattern, const char *id);
/* The same for a regular expression, which must match the whole text. */
int model_regex_matches(const char *pattern, const char *text);
