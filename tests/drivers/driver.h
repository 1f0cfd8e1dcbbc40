/*
 * Models of the x86 PMU drivers: what each accepts, and which counters an event takes. The rules
 * are those of Linux 6.12, and the PMUs' types those of the trees in tests/machines.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

enum access {
    ACCESS_NONE,
    ACCESS_LOAD,
    ACCESS_STORE,
    ACCESS_AUXILIARY, /* the leader of Intel's loads, which never overflows */
};

enum counter {
    COUNTER_NONE, /* a software event, or a share of Intel's `slots` */
    COUNTER_GENERAL,
    COUNTER_CYCLES,
    COUNTER_INSTRUCTIONS,
    COUNTER_REFERENCE,
    COUNTER_SLOTS,
    COUNTER_IBS,
    COUNTERS
};

/* Where a driver puts an event that it accepts. */
struct placement {
    const char *pmu;
    int kind_of_core; /* 0 or 1 on a hybrid CPU, else -1 */
    int general_counters;
    enum counter counter;  /* the one it prefers; cycles and instructions can use a general one */
    enum counter watchdog; /* the one that the NMI watchdog holds */
    enum access access;
};

/* These return 0 or a negative errno. `leader` is NULL for the leader itself. */
int intel_accept(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
                 bool hybrid, struct placement *place);
/* `can_filter` is the driver of Linux 6.14, which has the term swfilt. */
int amd_accept(const struct perf_event_attr *attr, bool can_filter, struct placement *place);

/* Has the event's samples completed for that sample_type; see records.c. */
void records_enrich(int fd, uint64_t sample_type, enum access access);
/* Whether the descriptor is that of an event. */
bool is_modelled(int fd);

static inline bool has_branches(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
}

static inline bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/*
 * Looks a cache event up in a table with a row for each cache, and in it a letter for the accesses
 * and one for the misses of loads, stores and prefetches: y if it is there, - if it is absent, and
 * ! if it makes no sense.
 */
int cache_accept(const char *const table[PERF_COUNT_HW_CACHE_MAX], uint32_t config);
