/*
 * The PMUs that the kernel registers in sysfs. A PMU's files are read when a name first needs it,
 * and an error about a damaged file names the file. One thread at a time.
 */
#pragma once

#include "base/arena.h"
#include "sys/cpuset.h"
#include "sys/file.h"

enum pmu_kind {
    PMU_SOFTWARE, /* needs no counter, so it is never multiplexed */
    PMU_CORE,     /* the CPU's own counters */
    PMU_TASK,     /* any other that can follow a task, such as msr */
    PMU_SYSTEM,   /* has a cpumask: counts for a package or a device, whatever runs */
};

struct pmu {
    const char *name;
    uint32_t type;
    enum pmu_kind kind;
    const struct cpuset *cpus; /* its cpumask or cpus file; NULL if it has neither */
    bool has_slots;            /* the event that leads Intel's top-down group */
    bool absent;               /* stands in for a core PMU on a machine that shows none */
};

typedef VEC(const struct pmu *) pmu_vec;

static inline void pmu_vec_fini(pmu_vec *vec)
{
    vec_fini(vec);
}

/* An event that a vendor's table gives a PMU, beside those in its events/ folder. */
struct pmu_alias {
    const char *family; /* of the PMUs that it is for */
    const char *terms, *unit;
    const char *file;
    double scale;
    bool per_package;
};

struct nearest;

/* Only the command has one: the library links no JSON reader. */
struct alias_source {
    /* Returns 1 if the PMU has it, else 0. With no PMU, whether any could: only `family` is set. */
    int (*find)(struct alias_source *source, const struct pmu *pmu, const char *name,
                struct pmu_alias *alias, struct tally_error *err);
    /* Offers every name. Returns the reason if there may be none, or NULL. */
    const char *(*offer)(struct alias_source *source, struct nearest *nearest);
};

/* Set `arena`, zero the rest. */
struct pmu_table {
    struct arena *arena;
    pmu_vec loaded;
    string_vec names;
    bool names_known;
    pmu_vec cores;
    struct alias_source *aliases; /* may be NULL */
    int shortage;                 /* the errno of the first; see pmu_table_check() */
};

void pmu_table_fini(struct pmu_table *table);
/* Fails if any lookup has met a shortage, which may have hidden a PMU or an event. */
int pmu_table_check(const struct pmu_table *table, struct tally_error *err);
/* Returns rc, and keeps it for pmu_table_check() if it is a shortage. */
int pmu_table_keep(struct pmu_table *table, int rc);

/* The kernel's fixed PMUs, by PERF_TYPE_SOFTWARE, _TRACEPOINT or _BREAKPOINT. */
const struct pmu *pmu_fixed(uint32_t type);

const string_vec *pmu_names(struct pmu_table *table);
/* After false, errno tells a shortage from an absence. */
bool pmu_exists(const char *name);
/* The same, but a shortage is left to pmu_table_check(). */
bool pmu_table_has(struct pmu_table *table, const char *name);
bool pmu_has_file(struct pmu_table *table, const char *pmu, const char *folder, const char *file);
int pmu_get(struct pmu_table *table, const char *name, const struct pmu **pmu,
            struct tally_error *err);
/* *pmu is NULL if none has that type. */
int pmu_by_type(struct pmu_table *table, uint32_t type, const struct pmu **pmu,
                struct tally_error *err);
/* At least one, in order of type; several on a hybrid CPU. */
int pmu_cores(struct pmu_table *table, const pmu_vec **cores, struct tally_error *err);
bool pmu_is_hybrid(const struct pmu_table *table, const struct pmu *pmu);

/*
 * Appends, in order of type, the PMU of that name; or else those that it matches as a glob or as a
 * prefix before an instance number, with "uncore_" optional; or else those whose alias file says
 * so.
 */
int pmu_match(struct pmu_table *table, const char *pattern, pmu_vec *found,
              struct tally_error *err);
/* Whether a PMU's name is the pattern's, as a glob or a family. */
bool pmu_name_matches(const char *pmu, const char *pattern);
/* Calls find() of the table's alias source, if it has one. */
int pmu_find_alias(struct pmu_table *table, const struct pmu *pmu, const char *name,
                   struct pmu_alias *alias, struct tally_error *err);
/* Appends, in order of type, the PMUs that have such an alias. */
int pmu_with_alias(struct pmu_table *table, const char *name, pmu_vec *found,
                   struct tally_error *err);
/* Appends, in order of type, the PMUs whose events/ holds that name. */
int pmu_with_event(struct pmu_table *table, const char *event, pmu_vec *found,
                   struct tally_error *err);

/* The path of a file in a PMU's directory; `folder` may be NULL. */
const char *pmu_path(struct path *path, const char *pmu, const char *folder, const char *file);
/* Appends the names in events/, without their .scale and like companions. */
int pmu_list_events(const char *pmu, struct arena *arena, string_vec *names);
/* The file in events/ that has this name in either letter case, or NULL. */
const char *pmu_find_event(struct pmu_table *table, const char *pmu, const char *event);
