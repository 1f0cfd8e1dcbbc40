/*
 * Everything that `serve` counts: a collector for the target and one for each cgroup. It follows
 * the cgroups and CPUs that come and go, within the limits on series and descriptors. After the
 * start, a failure is counted and logged, and counting goes on. One thread at a time.
 */
#pragma once

#include "cmd/serve/cgroup_finder.h"
#include "cmd/serve/collector.h"

/* Why a cgroup that matches is not counted. */
enum omission_reason {
    OMITTED_FOR_SERIES,
    OMITTED_FOR_DESCRIPTORS,
    OMITTED_FOR_ERROR,
    OMISSIONS
};

enum failure_stage {
    FAILED_CGROUPS,
    FAILED_HOTPLUG,
    FAILED_READ,
    FAILED_TEXTFILE,
    FAILED_PROFILE,
    FAILURES
};

/* What became of a request for a profile. */
enum profile_outcome {
    OUTCOME_SERVED,
    OUTCOME_REFUSED,
    OUTCOME_ABANDONED,
    OUTCOME_FAILED,
    OUTCOMES
};

struct profile_counts {
    bool enabled;
    uint64_t outcomes[OUTCOMES];
    uint64_t cpu_ns, peak_bytes; /* of the processes that took them; of the latest */
};

struct tracked_cgroup {
    struct collector collector;
    char *name;
    uint64_t inode;
    bool reported; /* the cgroup has gone, and a scrape has shown its last counts */
};

typedef VEC(struct tracked_cgroup *) tracked_cgroup_vec;

struct resource_use {
    size_t series, descriptors;
};

struct prometheus_exporter {
    struct collector_context context;
    struct collector target;
    struct cgroup_finder finder;
    tracked_cgroup_vec live;    /* in order of name */
    tracked_cgroup_vec removed; /* the oldest first */
    struct resource_use limit, used;
    struct resource_use each; /* what one cgroup needs, going by the last that was tried */
    size_t file_limit, connections;

    cpu_watch_vec cpu_watches;
    struct cpuset online;
    int hotplug; /* see hotplug_watch() */

    /* The exporter's own metrics. */
    uint64_t start_ns; /* in Unix time */
    uint64_t scrapes, cpu_changes, connections_dropped, failures[FAILURES];
    struct profile_counts profiles;
    size_t omitted[OMISSIONS];
    size_t notes_logged;
    bool omission_logged[OMISSIONS], plan_logged;
};

/* The selection must be prepared, and name no cgroup. Call exporter_fini() even on failure. */
int exporter_init(struct prometheus_exporter *exporter, struct selection *selection,
                  const string_vec *cgroups, size_t max_series, struct tally_error *err);
void exporter_fini(struct prometheus_exporter *exporter);

void exporter_follow_cgroups(struct prometheus_exporter *exporter);
void exporter_follow_cpus(struct prometheus_exporter *exporter);
/* Follows the CPUs and the cgroups, and reads every collector. Fails only on a shortage. */
int exporter_read(struct prometheus_exporter *exporter, struct tally_error *err);
/* Counts a failure, and logs the 1st, 2nd, 4th and so on of its kind. */
void exporter_fail(struct prometheus_exporter *exporter, enum failure_stage failure,
                   const struct tally_error *err);
