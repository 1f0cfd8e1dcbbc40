/*
 * Events with their names resolved: one language for the command and the library.
 * An event does not change once the list is complete. One thread at a time.
 */
#pragma once

#include "lib/event/builtin.h"
#include "lib/event/modifier.h"
#include "lib/event/pmu.h"
#include "sys/cgroup.h"
#include "sys/powercap.h"
#include "sys/probe.h"

/* The reason that an event has no count. */
struct absence {
    enum tally_state state;
    const char *reason;
    const char *fix; /* "" if there is none */
    int shortage;    /* an errno; if it is not 0, the diagnosis may be wrong */
};

/* An event on one PMU. Hybrid CPUs and uncore boxes give an event several. */
struct event_part {
    const struct pmu *pmu;
    union perf_attr attr;
    double scale;
    const char *unit;
    bool snapshot;    /* an instantaneous value, so readings are never subtracted */
    bool per_package; /* every CPU of a package shows the same counter */
    bool from_table;  /* of --events-dir */
    const struct probe *probe;
    const struct powercap_zone *zone;
};

/* The privilege level in which an event can occur. */
enum event_level {
    LEVEL_EITHER,
    LEVEL_USER,    /* system-call tracepoints and uprobes */
    LEVEL_KERNEL,  /* counting only user mode would give a false 0 */
    LEVEL_IGNORED, /* the clocks, for which the kernel ignores u and k */
};

/* What an event's terms say about the stacks of its samples. 0 or NULL where they say nothing. */
struct stack_terms {
    const char *method; /* call-graph: "fp", "dwarf", "lbr" or "no" */
    uint64_t frames;    /* max-stack */
    uint64_t bytes;     /* stack-size */
};

struct resolved_event {
    const char *name; /* as typed */
    const char *stem; /* the name without its modifiers */
    const char *term; /* the text between the slashes, for rows that name the PMU too */
    bool renamed;     /* by a name= term, so no modifier is ever added */
    enum event_source source;
    enum event_level level;
    const struct event_part *parts; /* none if it is unavailable */
    size_t part_count;
    struct modifiers typed;     /* on the event itself */
    struct modifiers modifiers; /* with its group's */
    int group;                  /* -1 outside braces */
    uint32_t origin;            /* its index in the list, before cgroups repeated it */
    uint64_t period, frequency; /* from terms; 0 if not given */
    struct stack_terms stack;
    const char *filter;
    const struct cgroup *cgroup;
    const char *caveat;
    const struct absence *unavailable; /* known before any attempt to open it */
    bool optional;                     /* a default event, which the user did not name */
};

/* Gives the file offset of a function. Only the command has one: the library links no libelf. */
typedef int symbol_finder(const char *path, const char *symbol, uint64_t *offset,
                          struct tally_error *err);

/* The same for the places of a USDT probe, of which it gives at least one. */
typedef int usdt_finder(const char *path, const char *provider, const char *name,
                        probe_place_vec *places, struct tally_error *err);

/* What to do with a name that the cheap sources do not know. */
enum lookup_effort {
    LOOKUP_FULL,
    LOOKUP_QUIET,     /* the error suggests nothing */
    LOOKUP_OWN_NAMES, /* and libpfm4 is not asked */
};

struct event_list {
    struct arena arena;
    VEC(struct resolved_event) events;
    struct pmu_table pmus;
    symbol_finder *find_symbol;
    usdt_finder *find_usdt;
    unsigned default_levels; /* MOD_USER or MOD_KERNEL, for events that name no level */
    bool takes_stack_terms;  /* otherwise they are an error */
    enum lookup_effort effort;
    int groups;
    size_t latest; /* the first event that the latest event_list_add() gave */
    int tracefs;   /* -1 until a name needs it */
};

/* The list points into itself, so it must not be moved. */
void event_list_init(struct event_list *list);
void event_list_fini(struct event_list *list);

/* Parses and resolves text. An error about the text has its column. */
int event_list_add(struct event_list *list, const char *text, struct tally_error *err);
/* Resolves text that must be one event, without adding it. The event lives as long as the list. */
int event_list_look_up(struct event_list *list, const char *text, enum lookup_effort effort,
                       struct resolved_event *event, struct tally_error *err);
/* Sets a filter on the tracepoints and probes that were added last. */
int event_list_filter(struct event_list *list, const char *filter, struct tally_error *err);
/* Repeats all the events once for each cgroup. */
int event_list_for_each_cgroup(struct event_list *list, const cgroup_vec *cgroups,
                               struct tally_error *err);
/* The root of tracefs, which stays the list's; or a negative errno. */
int event_list_tracefs(struct event_list *list, struct tally_error *err);

/* The event's name with other modifiers, and with its PMU's name if `pmu` is not NULL. */
const char *event_name(const struct resolved_event *event, const char *pmu,
                       struct modifiers modifiers, struct arena *arena);

static inline struct event_part event_part_of(const struct pmu *pmu)
{
    struct event_part part = {.pmu = pmu, .attr.words = {0}, .scale = 1, .unit = ""};
    part.attr.f.type = pmu->type;
    return part;
}

static inline bool event_is_clock(const struct resolved_event *event)
{
    return event->level == LEVEL_IGNORED;
}
