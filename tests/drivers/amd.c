/* AMD's core driver on Zen 4, and the IBS driver, to which it passes precise events. */
#include <errno.h>

#include "driver.h"

enum {
    IBS_FETCH_TYPE = 10,
    IBS_OP_TYPE = 11,
    RAW_CYCLES = 0x76,
    RAW_OPERATIONS = 0xc1,
};

/* L1D, L1I, LL, DTLB, ITLB, BPU and NODE. */
static const char *const zen[] = {"yy--y-", "yy!!--", "------", "yy----",
                                  "yy!!!!", "yy!!!!", "--!!!!"};

static int accept_ibs(const struct perf_event_attr *attr, bool can_filter, struct placement *place)
{
    *place = (struct placement){attr->type == IBS_FETCH_TYPE ? "ibs_fetch" : "ibs_op", -1,
                                .counter = COUNTER_IBS};
    place->access = attr->type == IBS_FETCH_TYPE ? ACCESS_NONE : ACCESS_LOAD;
    if (has_branches(attr))
        return -EOPNOTSUPP;
    bool filtered = can_filter && (attr->config2 & 1);
    if (attr->exclude_hv || attr->exclude_idle || attr->exclude_host || attr->exclude_guest ||
        (!filtered && (attr->exclude_user || attr->exclude_kernel)))
        return -EINVAL;
    return attr->sample_period ? 0 : -EINVAL;
}

static int forward_to_ibs(const struct perf_event_attr *attr, bool can_filter,
                          struct placement *place)
{
    if (attr->precise_ip > 2)
        return -EOPNOTSUPP;
    bool has_counterpart =
        attr->type == PERF_TYPE_RAW
            ? attr->config == RAW_CYCLES || attr->config == RAW_OPERATIONS
            : attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return has_counterpart ? accept_ibs(attr, can_filter, place) : -ENOENT;
}

int amd_accept(const struct perf_event_attr *attr, bool can_filter, struct placement *place)
{
    if (attr->type == IBS_FETCH_TYPE || attr->type == IBS_OP_TYPE)
        return accept_ibs(attr, can_filter, place);
    if (!is_generic(attr) && attr->type != PERF_TYPE_RAW)
        return -ENOENT;
    if (attr->precise_ip)
        return forward_to_ibs(attr, can_filter, place);
    /* LbrExtV2 keeps no call stack, and knows no transactions. */
    if (has_branches(attr) &&
        attr->branch_sample_type & (PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_IN_TX |
                                    PERF_SAMPLE_BRANCH_NO_TX | PERF_SAMPLE_BRANCH_ABORT_TX))
        return -EOPNOTSUPP;
    *place = (struct placement){"cpu", -1, 6, COUNTER_GENERAL, COUNTER_GENERAL};
    if (attr->type == PERF_TYPE_HW_CACHE)
        return cache_accept(zen, (uint32_t)attr->config);
    bool absent =
        attr->type == PERF_TYPE_HARDWARE && (attr->config == PERF_COUNT_HW_BUS_CYCLES ||
                                             attr->config == PERF_COUNT_HW_STALLED_CYCLES_BACKEND);
    return absent ? -ENOENT : 0;
}
