/* Prometheus's labels and base units, for tally's events and places. */
#pragma once

#include "metrics/results/results.h"

/* Adds name="value", after a comma unless `out` is empty. The value may be any bytes. */
void label_add(struct buf *out, const char *name, const char *value);
void labels_add_series(struct buf *out, const struct series *series);
void labels_add_place(struct buf *out, const struct row_place *place, enum cpu_level level);

struct base_unit {
    const char *name; /* "" for a plain count */
    double factor;
};

/* A unit that is not known stays as it is. */
struct base_unit base_unit_of(const char *unit);
