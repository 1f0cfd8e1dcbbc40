/*
 * All that `serve` counts: a ledger for the target and one for each cgroup, kept in step with the
 * cgroups and CPUs that come and go, within the limits on series and descriptors. After the start,
 * a failure is counted and told, and counting goes on. One thread at a time.
 */
#pragma once

#include "cmd/serve/finder.h"
#include "cmd/serve/ledger.h"

/* Why a cgroup that matches is not counted. */
enum omission {
    OMITTED_FOR_SERIES,
    OMITTED_FOR_DESCRIPTORS,
    OMITTED_FOR_ERROR,
    OMISSIONS
};

enum failure {
    FAILED_CGROUPS,
    FAILED_HOTPLUG,
    FAILED_READ,
    FAILED_TEXTFILE,
    FAILURES
};

struct tenant {
    struct ledger ledger;
    char *name;
    uint64_t inode;
    bool reported; /* it is removed, and a scrape has had its last counts */
};

typedef VEC(struct tenant *) tenant_vec;

struct footprint {
    size_t series, descriptors;
};

struct exporter {
    struct ledger_context context;
    struct ledger target;
    struct finder finder;
    tenant_vec live;    /* in order of name */
    tenant_vec removed; /* the oldest first */
    struct footprint limit, used;
    struct footprint each; /* of the cgroup that was tried last */
    size_t file_limit, connections;

    cpu_watch_vec cpu_watches;
    struct cpuset online;
    int hotplug; /* see hotplug_watch() */

    /* Its health. */
    uint64_t start_ns; /* of Unix time */
    uint64_t scrapes, cpu_changes, connections_dropped, failures[FAILURES];
    size_t omitted[OMISSIONS];
    size_t notes_told;
    bool omission_told[OMISSIONS], plan_told;
};

/* The selection is prepared, with no cgroup. Call exporter_fini() even on failure. */
int exporter_init(struct exporter *exporter, struct selection *selection, const string_vec *cgroups,
                  size_t max_series, struct tally_error *err);
void exporter_fini(struct exporter *exporter);

void exporter_follow_cgroups(struct exporter *exporter);
void exporter_follow_cpus(struct exporter *exporter);
/* Does both, and reads every ledger. */
void exporter_read(struct exporter *exporter);
/* Counts a failure, and tells the 1st, 2nd, 4th and so on of its kind. */
void exporter_fail(struct exporter *exporter, enum failure failure, const struct tally_error *err);
