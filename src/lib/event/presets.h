/* PAPI's presets, each as the generic event that comes nearest to it on a vendor's cores. */
#pragma once

#include "lib/event/builtin.h"
#include "lib/event/pmu.h"

/*
 * Replaces a preset with its meaning on this machine, and leaves any other event alone. A shortage
 * is left to pmu_table_check().
 */
void preset_adapt(struct pmu_table *pmus, struct builtin *builtin);
