/* What one hit of a uprobe costs on this machine. */
#pragma once

#include "base/util.h"

/* Measures it on a return instruction of this process. Leaves 0 if the kernel refuses the probe. */
int probe_hit_cost(uint64_t *ns);
