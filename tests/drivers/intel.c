/* Intel's core driver on Sapphire Rapids, and on Alder Lake with its two kinds of core. */
#include <errno.h>

#include "driver.h"

enum {
    ATOM_TYPE = 10,
    SLOTS = 0x400,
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
    return 0;
}
