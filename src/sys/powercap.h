/* RAPL energy through the powercap class, for machines without the power PMU. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct powercap_zone {
    const char *event;       /* the power PMU's name for it, such as "energy-pkg" */
    const char *name;        /* "intel-rapl:0" */
    const char *energy_path; /* microjoules, which wrap */
    uint64_t range;          /* where they wrap */
};

typedef VEC(struct powercap_zone) powercap_vec;

static inline void powercap_vec_fini(powercap_vec *vec)
{
    vec_fini(vec);
}

int powercap_list(struct arena *arena, powercap_vec *zones, struct tally_error *err);
int powercap_read(const struct powercap_zone *zone, uint64_t *microjoules);
/* The energy between two readings that are less than one wrap apart. */
uint64_t powercap_difference(const struct powercap_zone *zone, uint64_t before, uint64_t after);
/* How often the zone must be read so that no wrap goes unseen. */
uint64_t powercap_period_ns(const struct powercap_zone *zone);
