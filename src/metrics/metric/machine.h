/* The facts about this machine that a formula can name, such as #num_packages. */
#pragma once

#include "lib/event/pmu.h"

/* Set the first two members, zero the rest. A shortage is left to pmu_table_check(). */
struct machine_facts {
    struct pmu_table *pmus;
    bool core_wide;
    bool counted;
    double online, cores, dies, packages, tsc_hz;
};

/*
 * `pmu` names a kind of core, or is NULL. Returns -ENOENT for an unknown literal, and -ENODATA if
 * this machine does not give its value.
 */
int machine_literal(struct machine_facts *machine, const char *name, const char *pmu,
                    double *value);
/* As cpu_model_matches(), for this machine's CPU. */
int machine_is_model(struct machine_facts *machine, const char *pattern, const char *pmu);
