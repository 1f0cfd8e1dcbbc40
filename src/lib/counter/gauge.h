/*
 * A gauge is a value from outside perf_events: wall time, CPU time, powercap's energy or a
 * command's rusage.
 */
#pragma once

#include "lib/counter/set.h"

/* Adds the gauges for every series that needs them. Call it after the events are opened. */
int gauges_open(struct counter_set *set, struct tally_error *err);
void gauge_switch(const struct counter_set *set, struct gauge *gauge, bool on);
void gauge_reset(const struct counter_set *set, struct gauge *gauge);
struct count gauge_count(const struct counter_set *set, const struct gauge *gauge);

/* How often gauges_poll() must be called so that no energy counter wraps unseen; 0 if never. */
uint64_t gauges_period_ns(const struct counter_set *set);
void gauges_poll(struct counter_set *set);

/* Whether rusage has a figure for the series' event. */
bool gauge_has_rusage(const struct series *series);
