/* Where a CPU is in the machine. An id that sysfs lacks is 0. */
#pragma once

#include "base/util.h"

struct cpu_topology {
    int socket, die, core;
    int shortage; /* an errno; if it is not 0, the ids may be wrong */
};

struct cpu_topology topology_of_cpu(int cpu);
/* The NUMA node, or a negative errno for a shortage. */
int topology_node(int cpu);
/* 3 for threads of one core, 2 for one die, 1 for one socket, else 0. */
int topology_closeness(struct cpu_topology a, struct cpu_topology b);
