/* The facts about this machine that a formula can name, such as #num_packages. */
#pragma once

#include "lib/event/pmu.h"

/* Set the first two members, zero the rest. */
struct machine {
    struct pmu_table *pmus;
    bool core_wide;
    bool counted;
    double online, cores, dies, packages, tsc_hz;
};

/* `pmu` names a kind of core, or is NULL. -ENOENT: no such literal; -ENODATA: not known here. */
int machine_literal(struct machine *machine, const char *name, const char *pmu, double *value);
/* As model_matches(), for this machine's CPU. */
int machine_is_model(struct machine *machine, const char *pattern, const char *pmu);
