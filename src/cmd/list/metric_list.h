/* The metrics that have a definition, each tried for this user, and their groups. */
#pragma once

#include "io/table.h"
#include "metrics/metric/metric.h"
#include "target/trial/trial.h"

struct metric_entry {
    struct metric metric;
    bool built_in;
    bool invalid; /* its definition is at fault, not the machine */
    struct event_trial trial;
};

struct metric_group {
    const char *name, *description;
    size_t members, usable;
};

/* A zeroed struct is empty. */
struct metric_list {
    struct arena arena;
    VEC(struct metric_entry) entries;
    VEC(struct metric_group) groups;
    bool only_groups; /* the groups were asked for, and not their members */
};

/* The patterns are as for catalog_build(). The list of events is left with none. */
int metric_list_build(struct metric_list *list, struct tables *tables, struct event_list *events,
                      char *const *patterns, size_t count, struct tally_error *err);
/* Whether the pattern asks for all metrics, or all their groups. */
bool metric_list_is_kind(const char *pattern);
void metric_list_fini(struct metric_list *list);

void metric_list_text(const struct metric_list *list, const struct look *look, struct buf *out);
/* The members "metrics" and "metric_groups". */
void metric_list_json(const struct metric_list *list, struct json *json);
