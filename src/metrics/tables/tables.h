/*
 * The events and metrics that the vendors' tables of --events-dir define for this machine's CPU.
 * Nothing is read until a name needs it. One thread at a time.
 */
#pragma once

#include "base/interner.h"
#include "lib/event/pmu.h"
#include "metrics/tables/pmu_json.h"

struct table_event {
    struct pmu_json_entry entry;
    const char *name;
    uint32_t next; /* the next event of the same name, or INTERNER_NONE */
};

struct tables {
    struct alias_source source; /* first, so that its functions can find the rest */
    string_vec paths;           /* from the command line */
    struct pmu_table *pmus;
    struct arena arena;
    bool loaded;
    struct tally_error failure; /* why loading failed, if its code is not 0 */
    VEC(struct pmu_json *) json_files;
    VEC(struct table_event) events;
    struct interner event_index;
    VEC(struct pmu_json_entry) metrics;
    const char *remark; /* a note that a folder has nothing for this CPU, or NULL */
};

/*
 * Adds the tables' events to the PMUs' own. First fill `paths` and zero the rest. With no paths it
 * takes those of TALLY_EVENTS_DIR, which are read on first need.
 */
int tables_attach(struct tables *tables, struct pmu_table *pmus, struct tally_error *err);
void tables_fini(struct tables *tables);
/* Reads the tables, unless that has been done. */
int tables_load(struct tables *tables, struct tally_error *err);

/* The first event of that name, in either letter case; or INTERNER_NONE. */
uint32_t tables_find_event(const struct tables *tables, const char *name);
/* The description of a group of metrics, or "". */
const char *tables_describe_group(const struct tables *tables, const char *group);

/* From aliases.c. */

struct alias_source tables_alias_source(void);
/* The family of PMUs that an entry applies to; "cpu" for a core PMU. */
const char *tables_unit(const struct pmu_json_entry *entry, struct arena *arena);
/* False for an entry with a Compat that none of this machine's PMUs has. */
bool tables_is_compatible(struct tables *tables, const struct pmu_json_entry *entry);
