/* The plan's rows. grouping.c puts their parts into groups. */
#include "lib/counter/plan.h"

#include "base/bounds.h"
#include "lib/counter/defaults.h"
#include "lib/counter/grouping.h"

void plan_fini(struct plan *plan)
{
    vec_each(group, &plan->groups)
        vec_fini(&group->members);
    vec_fini(&plan->groups);
    vec_fini(&plan->series);
    arena_fini(&plan->arena);
}

int plan_check(const struct plan *plan, struct tally_error *err)
{
    vec_each(series, &plan->series) {
        TRY(error_if_shortage(err, -series->absent.shortage));
        TRY(error_if_shortage(err, -series->refused.shortage));
    }
    if (plan->events)
        TRY(error_if_shortage(err, -plan->events->pmus.shortage));
    return plan->arena.failed ? error_oom(err) : 0;
}

const char *scope_name(enum scope scope)
{
    static const char *const names[] = {"task", "cpu", "cgroup"};
    return names[scope];
}

const char *series_unit(const struct series *series)
{
    return series->part ? series->part->unit : "";
}

int plan_online(struct plan *plan, struct tally_error *err)
{
    return cpuset_next(&plan->online, -1) >= 0 ? 0 : cpuset_online(&plan->online, err);
}

bool plan_group_per_cpu(const struct group *group)
{
    return group->bound || group->scope != SCOPE_TASK;
}

void plan_group_cpus(const struct plan *plan, const struct group *group, struct cpuset *cpus)
{
    *cpus = plan->online;
    if (group->pmu->kind == PMU_SYSTEM)
        *cpus = *group->cpus;
    else if (group->cpus)
        cpuset_intersect(cpus, group->cpus);
}

bool plan_needs_tracefs(const struct plan *plan, const struct probe *probe, enum scope scope)
{
    return probe && (probe->place_count || (scope == SCOPE_TASK && plan->target.inherit));
}

bool plan_defines_probes(const struct plan *plan)
{
    vec_each(series, &plan->series)
        if (series->part && plan_needs_tracefs(plan, series->part->probe, series->scope))
            return true;
    return false;
}

size_t plan_descriptors(const struct plan *plan, size_t tasks)
{
    size_t total = 0;
    vec_each(group, &plan->groups) {
        struct cpuset cpus;
        plan_group_cpus(plan, group, &cpus);
        size_t sites = (plan_group_per_cpu(group) ? cpuset_count(&cpus) : 1) *
                       (group->scope == SCOPE_TASK ? tasks : 1);
        vec_each(member, &group->members)
            total += member_opens(plan, member) ? sites : 0;
    }
    return total;
}

void plan_set_levels(struct plan *plan, struct series *series, unsigned excludes)
{
    struct modifiers shown = series->event->typed;
    shown.flags = (shown.flags & ~(unsigned)MOD_EXCLUDES) | excludes;
    series->modifiers.flags = (series->modifiers.flags & ~(unsigned)MOD_EXCLUDES) | excludes;
    series->name = event_name(series->event, series->pmu, shown, &plan->arena);
}

static enum scope scope_of(const struct plan *plan, const struct resolved_event *event,
                           const struct event_part *part)
{
    if (part && part->pmu->kind == PMU_SYSTEM)
        return SCOPE_CPU;
    if (event->cgroup)
        return SCOPE_CGROUP;
    return plan->target.kind == TARGET_CPUS ? SCOPE_CPU : SCOPE_TASK;
}

/* Whether two parts' counts can be added into one figure. */
static bool addable(const struct event_part *a, const struct event_part *b)
{
    return (a->pmu->kind == PMU_SYSTEM) == (b->pmu->kind == PMU_SYSTEM) && a->scale == b->scale &&
           a->snapshot == b->snapshot && streq(a->unit, b->unit);
}

/* Drops or flags the modifiers that cannot apply to this kind of event. */
static void check_modifiers(struct plan *plan, struct series *series)
{
    const struct resolved_event *event = series->event;
    unsigned flags = series->modifiers.flags;
    unsigned levels = flags & (MOD_USER | MOD_KERNEL);
    bool one_level = (flags & MOD_LEVELS) && levels != (MOD_USER | MOD_KERNEL);
    if (series_is_system_wide(series) && (flags & MOD_EXCLUDES)) {
        series->caveats |= CAVEAT_NO_EXCLUDE;
        plan_set_levels(plan, series, 0);
    } else if (one_level && (plan_ignores_level(plan, event) || event->source != SOURCE_PERF)) {
        series->caveats |= CAVEAT_LEVEL_IGNORED;
        series->modifiers.flags &= ~(unsigned)MOD_LEVELS;
    } else if (one_level && event->level == LEVEL_KERNEL && !(flags & MOD_KERNEL)) {
        if (series->part->attr.f.type == PERF_TYPE_SOFTWARE) {
            series->caveats |= CAVEAT_ALWAYS_KERNEL;
            series->modifiers.flags &= ~(unsigned)MOD_LEVELS;
        } else {
            series->caveats |= CAVEAT_NEVER_USER;
        }
    }
}

static int add_series(struct plan *plan, const struct resolved_event *event,
                      const struct event_part *part, bool names_pmu)
{
    struct series series = {
        .event = event,
        .part = part,
        .pmu = names_pmu ? part->pmu->name : NULL,
        .scope = scope_of(plan, event, part),
        .modifiers = event->modifiers,
    };
    series.name = event_name(event, series.pmu, event->typed, &plan->arena);
    series.cgroup = series.scope == SCOPE_CGROUP ? event->cgroup : NULL;
    if (event->cgroup && !series.cgroup)
        series.caveats |= CAVEAT_NO_CGROUP;
    if (event->source == SOURCE_POWERCAP)
        series.caveats |= CAVEAT_POWERCAP;
    if (event->unavailable)
        series.absent = *event->unavailable;
    else if (part)
        check_modifiers(plan, &series);
    return vec_push(&plan->series, series);
}

static bool has_one_row(const struct plan *plan, const struct resolved_event *event)
{
    for (size_t i = 1; i < event->part_count; i++)
        if (plan->target.by_pmu || !addable(&event->parts[0], &event->parts[i]))
            return false;
    return true;
}

static int add_event(struct plan *plan, const struct resolved_event *event, struct tally_error *err)
{
    bool one_row = has_one_row(plan, event);
    if (!event->part_count && add_series(plan, event, NULL, false) < 0)
        return error_oom(err);
    for (size_t i = 0; i < event->part_count; i++) {
        if ((!one_row || i == 0) && add_series(plan, event, &event->parts[i], !one_row) < 0)
            return error_oom(err);
        if (event->source == SOURCE_PERF)
            TRY(grouping_add(plan, event, &event->parts[i], err));
    }
    return 0;
}

int plan_add_dummy(struct plan *plan, const struct cpuset *cpus, uint32_t *series)
{
    *series = (uint32_t)plan->series.len;
    TRY(vec_push(&plan->series, (struct series){.name = "dummy", .hidden = true}));
    struct group group = {.id = GROUP_ALONE, .pmu = pmu_fixed(PERF_TYPE_SOFTWARE), .bound = true};
    group.cpus = arena_copy(&plan->arena, cpus, sizeof *cpus);
    if (!group.cpus)
        return -ENOMEM;
    TRY(vec_push(&plan->groups, group));
    struct member member = {.series = *series, .attr = perf_dummy(), .time_rule = TIME_RUNNING};
    return vec_push(&vec_last(&plan->groups)->members, member);
}

int plan_build(struct plan *plan, struct event_list *events, const struct target *target,
               struct tally_error *err)
{
    *plan = (struct plan){
        .events = events, .target = *target, .clock = NO_SERIES, .sideband = NO_SERIES};
    if (target->kind == TARGET_CPUS)
        TRY(plan_online(plan, err));
    vec_each(event, &events->events)
        TRY(add_event(plan, event, err));
    TRY(grouping_finish(plan, err));
    TRY(defaults_apply(plan, err));
    if (target->task_counts || target_logs_exits(target))
        TRY(plan_online(plan, err));
    plan->target.task_counts &= cpuset_count(&plan->online) <= LIMIT_TASK_COUNT_CPUS;
    if ((plan->target.task_counts || target_logs_exits(target)) &&
        plan_add_dummy(plan, &plan->online, &plan->sideband) < 0)
        return error_oom(err);
    return plan->arena.failed ? error_oom(err) : 0;
}

bool plan_is_system_wide(const struct plan *plan)
{
    bool any = false;
    vec_each(series, &plan->series) {
        if (series->hidden || series->event->source == SOURCE_DURATION)
            continue;
        if (!series_is_system_wide(series))
            return false;
        any = true;
    }
    return any;
}
