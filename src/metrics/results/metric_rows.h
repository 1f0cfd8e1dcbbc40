/* The metrics of -M, --metric and --topdown, worked out for each place of the results. */
#pragma once

#include "metrics/results/results.h"

/* Fills the metrics of the parts and the totals, and notes what qualifies them. */
int metric_rows_compute(struct results *results);
/*
 * Describes the top-down bottleneck of the totals, in a sentence for each kind of core and cgroup.
 */
void metric_rows_bottlenecks(const struct results *results, struct arena *arena, string_vec *lines);
