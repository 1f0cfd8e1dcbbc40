/* Regions' figures summed over threads, as text or JSON. A zeroed struct is empty. */
#pragma once

#include "base/interner.h"
#include "io/table.h"
#include "lib/counter/notes.h"

enum {
    REGIONS_SCHEMA = 1
};

struct region_event {
    const char *name, *unit;
    enum tally_state state; /* of the event itself: counted, not supported or not permitted */
    const char *reason;
    double overhead; /* what an empty region counts */
};

struct region_figure {
    enum tally_state state;
    double value, exclusive; /* with and without nested regions */
    double min, max;         /* of one call */
    uint64_t raw, enabled, running;
};

/* One thread's share of a region, or the region as a whole. */
struct region_totals {
    pid_t pid, tid; /* tid is 0 for many ended threads together */
    const char *comm;
    uint64_t calls;
    struct region_figure *figures; /* for each of the summary's events */
};

struct region {
    const char *name;
    struct region_totals total;
    VEC(struct region_totals) threads;
};

struct region_summary {
    struct arena arena;
    VEC(struct region_event) events;
    VEC(struct region) regions; /* in the order in which they were added */
    struct interner by_name;    /* of `regions` */
    double pair_ns;             /* the time that a begin and an end take */
    struct notes notes;
};

void region_summary_fini(struct region_summary *summary);
/* All the events come before the first share. Both calls copy what they are given. */
int region_summary_add_event(struct region_summary *summary, struct region_event event);
int region_summary_add(struct region_summary *summary, const char *name,
                       struct region_totals share);

void region_summary_to_text(const struct region_summary *summary, const struct look *look,
                            struct buf *out);
/* Adds the members "regions" and "region_overhead" to an open object. */
void region_summary_to_json(const struct region_summary *summary, struct json *json);
