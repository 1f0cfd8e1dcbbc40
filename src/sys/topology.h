/* Where a CPU is in the machine. What sysfs does not say is 0. */
#pragma once

#include "base/util.h"

struct cpu_place {
    int socket, die, core;
};

struct cpu_place topology_place(int cpu);
int topology_node(int cpu);
/* 3 for threads of one core, 2 for one die, 1 for one socket, else 0. */
int topology_closeness(struct cpu_place a, struct cpu_place b);
