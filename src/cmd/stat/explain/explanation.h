/*
 * What `explain` shows about a plan: what each event opens, and the counters and descriptors that
 * all need.
 */
#pragma once

#include "cmd/stat/request.h"
#include "lib/counter/notes.h"

/*
 * An event on one PMU: a perf event that will be opened on each task or CPU, or a value from
 * another source.
 */
struct planned_open {
    const struct series *series;
    const struct event_part *part; /* NULL if the event is unavailable */
    const struct member *member;   /* NULL if no perf event is opened */
    const struct group *group;
    size_t group_number; /* from 1; 0 if the event is alone */
};

enum multiplexing {
    MULTIPLEXING_NO,
    MULTIPLEXING_YES,
    MULTIPLEXING_UNKNOWN,
};

/* How many counters of one PMU the plan needs at once. */
struct counter_demand {
    const struct pmu *pmu;
    size_t needed;
    unsigned counters; /* 0 if unknown */
    bool watchdog;
    enum multiplexing multiplexing;
};

/* The core PMU of the machine itself; zero under SYSFS_PATH. */
struct core_counters {
    unsigned count; /* of general counters; 0 if unknown */
    bool intel, watchdog;
};

struct explanation {
    struct arena arena;
    const struct stat_request *request;
    VEC(struct planned_open) opens; /* in the order of the events and their parts */
    VEC(struct counter_demand) demands;
    struct core_counters core;
    unsigned passes;   /* how many --no-multiplex is expected to take; 0 without it */
    unsigned *pass_of; /* for each series */
    const char *counted, *duration;
    size_t tasks, descriptors;
    size_t own_descriptors; /* how many of them are tally's own and have no row */
    uint64_t descriptor_limit;
    struct notes notes;
};

/* Call explanation_fini() even on failure. */
int explanation_build(struct explanation *explanation, struct stat_request *request,
                      struct tally_error *err);
/* Fails if a shortage has left anything incomplete. Call it after the output has been made. */
int explanation_check(const struct explanation *explanation, struct tally_error *err);
void explanation_fini(struct explanation *explanation);

/* The CPUs on which it can count. */
void planned_open_cpus(const struct explanation *explanation, const struct planned_open *planned,
                       struct cpuset *cpus);
enum multiplexing planned_open_multiplexing(const struct explanation *explanation,
                                            const struct planned_open *planned);
/* From 1; 0 if it is counted in every run. */
unsigned planned_open_pass(const struct explanation *explanation,
                           const struct planned_open *planned);
/* One of its config words. A probe's config1 is a pointer to its path, and reads as 0. */
uint64_t planned_open_config(const struct planned_open *planned, unsigned index);
/* Whether both belong to the same event in the output. */
bool planned_open_same_event(const struct planned_open *a, const struct planned_open *b);
