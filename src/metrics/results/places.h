/* The threads, CPUs, cores, dies, sockets and nodes that a breakdown's rows cover. */
#pragma once

#include "metrics/results/results.h"

/* These two fail only on a shortage. A breakdown by CPU needs plan_online() first. */
int places_init(struct results *results);
/* Finds or adds the place of a count. */
int places_find(struct results *results, const struct task_id *task, int cpu, uint32_t *place);
int places_compare(const struct row_place *a, const struct row_place *b, enum cpu_level level);

/* The CPUs that a series is counted on. */
void places_cpus_of(const struct results *results, const struct series *series,
                    struct cpuset *cpus);
unsigned places_count_cpus(const struct results *results, const struct series *series,
                           uint32_t place);

/* perf's labels: "CPU3", "S0-D0-C1", "N0". */
void place_label_cpu(const struct row_place *place, enum cpu_level level, struct buf *out);
/* "comm-tid" */
void place_label_task(const struct row_place *place, struct buf *out);
