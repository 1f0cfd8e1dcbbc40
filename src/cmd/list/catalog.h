/* The events that this machine has names for, each tried for this user. */
#pragma once

#include "cmd/list/metric_list.h"

enum catalog_section {
    SECTION_HARDWARE,
    SECTION_CACHE,
    SECTION_SOFTWARE,
    SECTION_TOOL,
    SECTION_PMU,
    SECTION_TRACEPOINT,
    SECTION_VENDOR,
    SECTION_PRESET,
    SECTIONS
};

struct catalog_entry {
    enum catalog_section section;
    const char *name;  /* as it can be typed */
    const char *alias; /* "" if it has none */
    const char *pmu;
    const char *description;
    struct event_trial trial;
};

struct pmu_entry {
    const char *name;
    const struct pmu *pmu; /* NULL if its files are damaged */
    const char *damage;
    string_vec terms, caps; /* "name=text" */
    size_t events;
};

struct catalog {
    struct event_list list;            /* its arena holds every string */
    VEC(struct catalog_entry) entries; /* in order of section */
    VEC(struct pmu_entry) pmus;
    bool has_power_pmu; /* else any power/ events come from powercap */
    struct metric_list metrics;
    struct tables *tables;
    const char *missing[SECTIONS]; /* why a section could not be listed */
};

/*
 * Gathers what any of the patterns matches, or everything if there are none. A pattern is a glob
 * for a name, a text to find in names and descriptions, or one of perf's words for a section.
 * The catalog must not be moved; call catalog_fini() even on failure.
 */
int catalog_build(struct catalog *catalog, struct tables *tables, char *const *patterns,
                  size_t count, struct tally_error *err);
void catalog_fini(struct catalog *catalog);

/* If every pattern is the word for a kind, keeps only what is of those kinds, as perf does. */
void catalog_keep_kinds(struct catalog *catalog, char *const *patterns, size_t count);

const char *section_name(enum catalog_section section);
