/* A set of CPU numbers, and the "0,2-3" notation. A zeroed struct is empty. */
#pragma once

#include "base/bounds.h"
#include "base/buf.h"
#include "base/error.h"

struct cpuset {
    uint64_t bits[LIMIT_CPUS / 64];
};

static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
    return cpu >= 0 && cpu < LIMIT_CPUS && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpuset_add(struct cpuset *set, int cpu)
{
    set->bits[cpu / 64] |= 1ULL << (cpu % 64);
}

static inline void cpuset_remove(struct cpuset *set, int cpu)
{
    set->bits[cpu / 64] &= ~(1ULL << (cpu % 64));
}

/* The lowest member above `after`, or -1. */
int cpuset_next(const struct cpuset *set, int after);
#define cpuset_each(cpu, set) \
    for (int cpu = cpuset_next(set, -1); cpu >= 0; cpu = cpuset_next(set, cpu))

size_t cpuset_count(const struct cpuset *set);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_unite(struct cpuset *set, const struct cpuset *other);

/* An empty text is the empty set. */
bool cpuset_parse(struct cpuset *set, const char *text);
void cpuset_print(const struct cpuset *set, struct buf *out);
/* Reads a file in that notation; the error names it. */
int cpuset_read(struct cpuset *set, const char *path, struct tally_error *err);
int cpuset_online(struct cpuset *set, struct tally_error *err);
/* Parses a list that a user gave. */
int cpuset_take(struct cpuset *set, const char *text, struct tally_error *err);
/* The same, and refuses CPUs that are not online. */
int cpuset_choose(struct cpuset *set, const char *text, struct tally_error *err);
