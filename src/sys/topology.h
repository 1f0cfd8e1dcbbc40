/* Where a CPU is in the machine. An id that sysfs lacks is 0. */
#pragma once

#include "base/util.h"

struct cpu_topology {
    int socket, die, core;
    int shortage; /* an errno; if it is not 0, the ids may be wrong */
};

/* Everything that CPUs can be grouped by. */
struct cpu_location {
    int32_t node, socket, die, cluster, core;
    int32_t cache_level, cache; /* a cache's id is its lowest CPU; 0 and -1 if there is none */
};

/* Takes the cache of that level, or with 0 of the last. Fails only on a shortage. */
int topology_locate(int cpu, int cache_level, struct cpu_location *location);
struct cpu_topology topology_of_cpu(int cpu);
/* The NUMA node, or a negative errno for a shortage. */
int topology_node(int cpu);
/* 3 for threads of one core, 2 for one die, 1 for one socket, else 0. */
int topology_closeness(struct cpu_topology a, struct cpu_topology b);
