#include "metrics/metric/planned_metric.h"

#include <math.h>

#include "base/map.h"
#include "lib/counter/grouping.h"

static const struct {
    const char *key, *label, *note;
} flag_words[] = {
    {"estimated", "estimated"},
    {"different_times", "different times",
     "the events were counted at different times, so the value holds only if the work was steady"},
    {"different_scopes", "different scopes",
     "the events do not cover the same thing: some are system-wide, or include the kernel, and "
     "some do not"},
    {"user_only", "user only"},
    {"system_wide", "system-wide"},
};

const char *metric_flag_key(enum metric_flag flag)
{
    return flag_words[__builtin_ctz(flag)].key;
}

const char *metric_flag_label(enum metric_flag flag)
{
    return flag_words[__builtin_ctz(flag)].label;
}

const char *metric_flag_note(enum metric_flag flag)
{
    return flag_words[__builtin_ctz(flag)].note;
}

static uint64_t series_key(uint32_t event, const struct cgroup *cgroup)
{
    return hash_word((uintptr_t)cgroup) + event;
}

/* A metric of system-wide events alone is the same in every cgroup, so it is given once. */
static int add_planned_metric(const struct map *index, struct planned_metric planned, bool is_first,
                              struct arena *arena, planned_metric_vec *planned_metrics)
{
    const struct metric *metric = planned.metric;
    uint32_t *series = arena_new(arena, uint32_t, metric->input_count);
    if (arena->failed)
        return -ENOMEM;
    bool in_cgroup = false;
    for (size_t i = 0; i < metric->input_count; i++) {
        series[i] = map_get(index, series_key(metric->inputs[i].event, planned.cgroup));
        in_cgroup |= series[i] != MAP_NONE;
        if (series[i] == MAP_NONE)
            series[i] = map_get(index, series_key(metric->inputs[i].event, NULL));
    }
    planned.series = series;
    planned.cgroup = in_cgroup ? planned.cgroup : NULL;
    return in_cgroup || is_first ? vec_push(planned_metrics, planned) : 0;
}

static const struct cgroup *cgroup_of(const struct series *series)
{
    return series->event->source == SOURCE_PERF ? series->cgroup : NULL;
}

int planned_metrics_find(const struct metrics *metrics, const struct plan *plan,
                         struct arena *arena, planned_metric_vec *planned_metrics)
{
    if (!metrics->chosen.len)
        return 0;
    GUARD(map_fini) struct map index = {0};
    cgroup_vec cgroups = {0};
    int rc = 0;
    vec_each(series, &plan->series) {
        if (series->hidden || rc < 0)
            continue;
        const struct cgroup *cgroup = cgroup_of(series);
        uint64_t key = series_key(series->event->origin, cgroup);
        if (map_get(&index, key) == MAP_NONE)
            rc = map_put(&index, key, (uint32_t)(series - plan->series.items));
        if (rc == 0 && cgroup && (!cgroups.len || *vec_last(&cgroups) != cgroup))
            rc = vec_push(&cgroups, cgroup);
    }
    if (rc == 0 && !cgroups.len)
        rc = vec_push(&cgroups, NULL);
    vec_each(cgroup, &cgroups)
        vec_each(metric, &metrics->chosen)
            if (rc == 0)
                rc = add_planned_metric(&index, (struct planned_metric){metric, *cgroup},
                                        cgroup == cgroups.items, arena, planned_metrics);
    vec_fini(&cgroups);
    return rc;
}

/* How a metric's inputs were counted. Its flags follow from this. */
struct input_traits {
    const struct series *first;
    unsigned first_run;
    bool estimated, separate, other_runs;
    bool system_wide, local, narrow, user_only, both_levels;
};

static bool scheduled_together(const struct series *a, const struct series *b)
{
    if ((a->caveats | b->caveats) & (CAVEAT_SPLIT | CAVEAT_SEPARATED))
        return false;
    if (a->event->group >= 0)
        return a->event->group == b->event->group;
    return b->event->group < 0 && grouping_is_led_by_slots(a->part) &&
           grouping_is_led_by_slots(b->part);
}

static void traits_add(struct input_traits *s, const struct plan *plan, const struct series *series,
                       struct series_count count)
{
    if (!s->first)
        *s = (struct input_traits){series, count.run};
    else if (series->event != s->first->event && !s->separate)
        s->separate = !scheduled_together(s->first, series);
    s->other_runs |= count.run != s->first_run;
    s->estimated |= count.estimated;
    bool system_wide = series_is_system_wide(series);
    s->system_wide |= system_wide;
    s->local |= !system_wide;
    s->narrow |= !system_wide && (series->scope != SCOPE_CPU || plan->target.cpus || count.partial);
    /* Levels that the formula itself names are meant to differ. */
    if (!(series->event->typed.flags & MOD_LEVELS)) {
        bool user_only = (series->modifiers.flags & (MOD_USER | MOD_KERNEL)) == MOD_USER &&
                         !event_is_clock(series->event);
        s->user_only |= user_only;
        s->both_levels |= !user_only;
    }
}

static unsigned traits_flags(const struct input_traits *s)
{
    bool mixed = (s->system_wide && s->narrow) || (s->user_only && s->both_levels);
    return (s->estimated ? METRIC_ESTIMATED : 0) |
           ((s->estimated && s->separate) || s->other_runs ? METRIC_DIFFERENT_TIMES : 0) |
           (mixed ? METRIC_MIXED_SCOPE : 0) | (s->user_only && !mixed ? METRIC_USER_ONLY : 0) |
           (s->system_wide && !s->local ? METRIC_SYSTEM_WIDE : 0);
}

/* How many counters the count is the sum of. A task's events are one, however they are opened. */
static size_t count_counters(const struct plan *plan, uint32_t series,
                             const struct series_count *count)
{
    size_t counters = 0;
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            if (member->series != series || group->scope == SCOPE_TASK)
                continue;
            struct cpuset cpus;
            plan_group_cpus(plan, group, &cpus);
            cpuset_each(cpu, &cpus)
                counters += !count->cpu_places || count->cpu_places[cpu] == count->place;
        }
    }
    return counters ?: 1;
}

struct input_counts {
    const struct metric *metric;
    struct metric_count items[LIMIT_METRIC_INPUTS];
};

static struct metric_count read_count(void *context, const struct metric_input *input)
{
    const struct input_counts *counts = context;
    return counts->items[input - counts->metric->inputs];
}

struct metric_reading planned_metric_evaluate(const struct planned_metric *planned,
                                              const struct plan *plan, series_reader *read,
                                              void *context, double elapsed_ns, struct arena *arena)
{
    const struct metric *metric = planned->metric;
    struct input_counts counts;
    counts.metric = metric;
    struct input_traits traits = {0};
    double *inputs = arena_new(arena, double, metric->value_inputs);
    const struct series *all = plan->series.items;
    for (size_t i = 0; i < metric->input_count; i++) {
        uint32_t first = planned->series[i];
        struct metric_count *sum = &counts.items[i];
        *sum = (struct metric_count){0, first == NO_SERIES ? "not counted here" : NULL};
        /* The instances of a PMU may have a series each. */
        for (uint32_t s = first; !sum->missing && s < plan->series.len && !all[s].hidden &&
                                 all[s].event == all[first].event;
             s++) {
            struct series_count count = read(context, s);
            if (metric->inputs[i].is_counters)
                count.value = (double)count_counters(plan, s, &count);
            /* The formula's other events would cover more of the work. */
            if (all[s].caveats & CAVEAT_SOME_CORES)
                count.missing = "some kinds of core lack it; name one PMU in a formula of your own";
            *sum = (struct metric_count){sum->value + count.value, count.missing};
            if (!count.missing && i < metric->value_inputs)
                traits_add(&traits, plan, &all[s], count);
        }
        if (inputs && i < metric->value_inputs)
            inputs[i] = sum->missing ? NAN : sum->value;
    }
    struct metric_value result = metric_evaluate(metric, read_count, &counts, elapsed_ns, arena);
    return (struct metric_reading){result, result.reason ? 0 : traits_flags(&traits), inputs};
}
