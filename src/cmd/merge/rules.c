#include "cmd/merge/rules.h"

#include "lib/counter/notes.h"

const char *const merge_scopes[] = {"task", "cpu", "cgroup", NULL};
const char *const merge_levels[] = {"all", "user", "kernel", "hypervisor", NULL};
const char *const merge_units[] = {"msec", "ns", NULL};

static const struct member_rule counter_rules[] = {
    {"event", MEMBER_TEXT},
    {"scope", MEMBER_TEXT, merge_scopes},
    {"state", MEMBER_TEXT, state_names},
    {"levels", MEMBER_TEXT, merge_levels},
    {"unit", MEMBER_TEXT},
    {"cgroup", MEMBER_TEXT},
    {"cpu_list", MEMBER_TEXT},
    {"value", MEMBER_ANY},
    {"time_enabled_ns", MEMBER_WHOLE},
    {NULL},
};

static const struct member_rule metric_rules[] = {
    {"name", MEMBER_TEXT},
    {"formula", MEMBER_TEXT},
    {"unit", MEMBER_TEXT},
    {"event", MEMBER_TEXT},
    {"cgroup", MEMBER_TEXT},
    {"pmu", MEMBER_TEXT},
    {NULL},
};

static const struct member_rule region_rules[] = {
    {"name", MEMBER_TEXT},
    {"calls", MEMBER_ANY},
    {"counters", MEMBER_OBJECTS, .members = counter_rules},
    {NULL},
};

const struct member_rule merge_document_rules[] = {
    {"host", MEMBER_TEXT},
    {"job", MEMBER_TEXT},
    {"rank", MEMBER_WHOLE},
    {"ranks", MEMBER_WHOLE},
    {"pid", MEMBER_WHOLE},
    {"exit_status", MEMBER_WHOLE},
    {"elapsed_ns", MEMBER_ANY},
    {"counters", MEMBER_OBJECTS, .members = counter_rules},
    {"totals", MEMBER_OBJECTS, .members = counter_rules},
    {"metrics", MEMBER_OBJECTS, .members = metric_rules},
    {"total_metrics", MEMBER_OBJECTS, .members = metric_rules},
    {"regions", MEMBER_OBJECTS, .members = region_rules},
    {NULL},
};
