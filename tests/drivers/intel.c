/* Intel's core driver on Sapphire Rapids, and on Alder Lake with its two kinds of core. */
#include <errno.h>

#include "driver.h"

enum {
    ATOM_TYPE = 10,
    SLOTS = 0x400,
    LOADS = 0x1cd,
    STORES = 0x2cd,
    LOADS_AUXILIARY = 0x8203,
    ATOM_LOADS = 0x5d0,
    ATOM_STORES = 0x6d0,
};

/* L1D, L1I, LL, DTLB, ITLB, BPU and NODE. */
static const char *const golden_cove[] = {"yyy---", "-y!!--", "yyyy--", "yyyy--",
                                          "!y!!!!", "yy!!!!", "yy----"};
static const char *const gracemont[] = {"y-y---", "yy!!--", "yyyy--", "yyyy--",
                                        "!y!!!!", "yy!!!!", "------"};

static int accept_hardware(uint32_t config, struct placement *place)
{
    if (config == PERF_COUNT_HW_CPU_CYCLES)
        place->counter = COUNTER_CYCLES;
    else if (config == PERF_COUNT_HW_INSTRUCTIONS)
        place->counter = COUNTER_INSTRUCTIONS;
    else if (config == PERF_COUNT_HW_REF_CPU_CYCLES)
        place->counter = COUNTER_REFERENCE;
    else if (config > PERF_COUNT_HW_BUS_CYCLES)
        return -ENOENT;
    return 0;
}

static int accept_share(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
                        struct placement *place)
{
    place->counter = COUNTER_NONE;
    bool led_by_slots = leader && leader->type == PERF_TYPE_RAW && leader->config == SLOTS;
    return led_by_slots && !attr->sample_period && !leader->sample_period ? 0 : -EINVAL;
}

/* Only PEBS tells of an access, and on the large cores only behind the auxiliary event. */
static int accept_access(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
                         bool atom, struct placement *place)
{
    if (!atom && attr->config == LOADS_AUXILIARY)
        place->access = ACCESS_AUXILIARY;
    else if (attr->precise_ip && attr->config == (atom ? ATOM_LOADS : LOADS))
        place->access = ACCESS_LOAD;
    else if (attr->precise_ip && attr->config == (atom ? ATOM_STORES : STORES))
        place->access = ACCESS_STORE;
    bool needs_leader = !atom && attr->config == LOADS && attr->sample_type & PERF_SAMPLE_DATA_SRC;
    return needs_leader && !(leader && leader->config == LOADS_AUXILIARY) ? -ENODATA : 0;
}

int intel_accept(const struct perf_event_attr *attr, const struct perf_event_attr *leader,
                 bool hybrid, struct placement *place)
{
    uint32_t type = is_generic(attr) ? (uint32_t)(attr->config >> 32) : attr->type;
    bool atom = hybrid && type == ATOM_TYPE;
    if (!atom && type && type != PERF_TYPE_RAW)
        return -ENOENT;
    const char *name = atom ? "cpu_atom" : "cpu_core";
    *place = (struct placement){hybrid ? name : "cpu", hybrid ? atom : -1, atom ? 6 : 8,
                                COUNTER_GENERAL, COUNTER_CYCLES};
    if (attr->precise_ip && !attr->sample_period)
        return -EINVAL;
    if (attr->type == PERF_TYPE_HW_CACHE)
        return cache_accept(atom ? gracemont : golden_cove, (uint32_t)attr->config);
    if (attr->type == PERF_TYPE_HARDWARE)
        return accept_hardware((uint32_t)attr->config, place);
    if (!atom && (attr->config & ~0x700ULL) == 0x8000)
        return accept_share(attr, leader, place);
    if (!atom && attr->config == SLOTS)
        place->counter = COUNTER_SLOTS;
    return accept_access(attr, leader, atom, place);
}
