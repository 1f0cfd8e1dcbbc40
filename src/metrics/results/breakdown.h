/* How counts are split into rows: by CPU or group of CPUs, by task, or by both. */
#pragma once

enum cpu_level {
    BY_NO_CPU,
    BY_CPU,
    BY_CORE,
    BY_CLUSTER,
    BY_CACHE,
    BY_DIE,
    BY_SOCKET,
    BY_NODE,
};

enum task_level {
    BY_NO_TASK,
    BY_THREAD,
    BY_PROCESS,
};

/* A zeroed struct asks for totals only. */
struct breakdown {
    enum cpu_level cpu;
    enum task_level task;
    int cache_level;                      /* with BY_CACHE; 0 for the last level */
    const struct cpu_location *locations; /* a recording's, by CPU; NULL for this machine's */
};
