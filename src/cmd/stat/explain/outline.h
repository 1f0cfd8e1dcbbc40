/* A plan arranged for explaining: each event with what it opens, and what follows from the whole.
 */
#pragma once

#include "cmd/stat/request.h"
#include "lib/counter/notes.h"

/* One part of an event: a perf event at each of its sites, or a figure from elsewhere. */
struct opening {
    const struct series *series;
    const struct event_part *part; /* NULL if the event is unavailable */
    const struct member *member;   /* NULL if no perf event is opened */
    const struct group *group;
    size_t group_number; /* from 1; 0 if the event is alone */
};

enum sharing {
    SHARING_NO,
    SHARING_YES,
    SHARING_UNKNOWN,
};

/* How many counters of one PMU the plan needs at once. */
struct demand {
    const struct pmu *pmu;
    size_t needed;
    unsigned counters; /* 0 if unknown */
    bool watchdog;
    enum sharing sharing;
};

struct outline {
    struct arena arena;
    const struct stat_request *request;
    VEC(struct opening) openings; /* in the order of the events and their parts */
    VEC(struct demand) demands;
    unsigned passes;   /* that --no-multiplex is expected to take; 0 without it */
    unsigned *pass_of; /* for each series */
    const char *counted, *duration;
    size_t tasks, descriptors;
    size_t own_descriptors; /* those of them that no row shows */
    uint64_t descriptor_limit;
    struct notes notes;
};

/* Call outline_fini() even on failure. */
int outline_build(struct outline *outline, struct stat_request *request, struct tally_error *err);
void outline_fini(struct outline *outline);

/* The CPUs on which the opening can count. */
void opening_cpus(const struct outline *outline, const struct opening *opening,
                  struct cpuset *cpus);
enum sharing opening_sharing(const struct outline *outline, const struct opening *opening);
/* From 1; 0 if it is counted in every run. */
unsigned opening_pass(const struct outline *outline, const struct opening *opening);
/* Its config word; a probe's path, which is a pointer there, reads as 0. */
uint64_t opening_config(const struct opening *opening, unsigned index);
/* Whether two openings belong to one event of the output. */
bool opening_same_event(const struct opening *a, const struct opening *b);
