/* From the kernel's readings to one figure with its state. */
#pragma once

#include "lib/counter/plan.h"

struct reading {
    uint64_t raw, enabled, running;
};

/* What read() gives with PERF_READ_LOST too. */
struct sampled_reading {
    struct reading reading;
    uint64_t lost;
};

/* What read() gives with PERF_FORMAT_GROUP. A top-down group may have gained a leader. */
struct group_reading {
    uint64_t count, enabled, running, raw[LIMIT_GROUP_EVENTS + 1];
};

/*
 * Scales a count to the whole enabled time. It uses floating point, since raw * enabled can
 * overflow.
 */
static inline double reading_scaled(struct reading reading)
{
    if (reading.running >= reading.enabled || !reading.running)
        return (double)reading.raw;
    return (double)reading.raw * ((double)reading.enabled / (double)reading.running);
}

static inline struct reading reading_minus(struct reading a, struct reading b)
{
    return (struct reading){a.raw - b.raw, a.enabled - b.enabled, a.running - b.running};
}

static inline struct reading reading_plus(struct reading a, struct reading b)
{
    return (struct reading){a.raw + b.raw, a.enabled + b.enabled, a.running + b.running};
}

/* A zeroed struct is empty. */
struct sum {
    struct reading total;
    double scaled;    /* of the readings that ran, each scaled by itself */
    uint64_t skipped; /* the enabled time of those that never did */
    bool failed;      /* some part could not be read */
};

void sum_add(struct sum *sum, struct reading reading, bool failed);

/*
 * A task's readings are one count spread over CPUs: they are added, and only then scaled. Each
 * CPU's reading is a count of its own: they are scaled, then added. The value is in the event's
 * unit.
 */
struct tally_value sum_value(const struct sum *sum, const struct series *series);
/* The same for one reading alone. */
struct tally_value reading_value(struct reading reading, const struct series *series);
