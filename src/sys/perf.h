/* The perf_event_open system call, whatever the age of the kernel headers. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/util.h"

/* struct perf_event_attr up to config4 (Linux 6.19). Older kernels accept it if the excess is 0. */
union perf_attr {
    struct perf_event_attr f;
    uint64_t words[18];
};

enum {
    PERF_CONFIGS = 5,        /* config, and config1 to config4 */
    PERF_PMU_SHIFT = 32,     /* where a generic event's config names its PMU */
    PERF_READ_LOST = 1 << 4, /* PERF_FORMAT_LOST, Linux 6.0 */
    PERF_SW_CGROUP_SWITCHES = 11,
    PERF_READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
};

static inline size_t perf_config_word(unsigned index)
{
    static const uint8_t words[PERF_CONFIGS] = {1, 7, 8, 16, 17};
    return words[index];
}

static inline uint64_t perf_config(const union perf_attr *attr, unsigned index)
{
    return attr->words[perf_config_word(index)];
}

/* attr.build_id (Linux 5.12), which older headers lack. */
#define PERF_FLAGS_WORD 5
#define PERF_FLAG_BUILD_ID (1ULL << 34)

/* Where an event counts: a task, a CPU, a task on a CPU, or a cgroup on a CPU. */
struct perf_site {
    pid_t tid; /* 0: the caller; -1: every task */
    int cpu;   /* -1: wherever the task runs */
    const char *cgroup_path;
    int cgroup_fd; /* of cgroup_path, if that is set */
};

/* Returns a close-on-exec descriptor or a negative errno. */
int perf_open(const union perf_attr *attr, struct perf_site site, int group_fd);

/* An event that counts nothing, which any user who may count at all can open. */
union perf_attr perf_dummy(void);

/*
 * Returns 0 if the system call reaches the kernel's perf code, or else the errno of the filter that
 * blocks it.
 */
int perf_blocked(void);

/*
 * Whether the kernel is at least that release, such as "6.12". Use it only for behaviour that
 * cannot be probed.
 */
bool perf_kernel_is_from(const char *release);

static inline bool perf_is_generic(const union perf_attr *attr)
{
    return attr->f.type == PERF_TYPE_HARDWARE || attr->f.type == PERF_TYPE_HW_CACHE;
}

static inline bool perf_is_software(const union perf_attr *attr, uint64_t config)
{
    return attr->f.type == PERF_TYPE_SOFTWARE && attr->f.config == config;
}
