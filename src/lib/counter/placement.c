#include "lib/counter/placement.h"

#include "sys/topology.h"

/* Reduces a PMU's cpumask to the CPUs that are nearest in the topology to the wanted ones. */
static int keep_nearest(struct cpuset *mask, const struct cpuset *wanted)
{
    struct cpuset kept = {0};
    cpuset_each(cpu, wanted) {
        if (cpuset_has(mask, cpu)) {
            cpuset_add(&kept, cpu);
            continue;
        }
        struct cpu_topology place = topology_of_cpu(cpu);
        TRY(-place.shortage);
        struct cpuset nearest = {0};
        int best = 0;
        cpuset_each(candidate, mask) {
            struct cpu_topology other = topology_of_cpu(candidate);
            TRY(-other.shortage);
            int closeness = topology_closeness(place, other);
            if (closeness > best)
                nearest = (struct cpuset){0};
            if (closeness >= best) {
                best = closeness;
                cpuset_add(&nearest, candidate);
            }
        }
        cpuset_unite(&kept, &nearest);
    }
    *mask = kept;
    return 0;
}

static int keep_one_per_package(struct cpuset *cpus)
{
    VEC(struct cpu_topology) seen = {0};
    int rc = 0;
    cpuset_each(cpu, cpus) {
        struct cpu_topology place = topology_of_cpu(cpu);
        rc = place.shortage ? -place.shortage : rc;
        vec_each(other, &seen)
            if (other->socket == place.socket && other->die == place.die)
                cpuset_remove(cpus, cpu);
        if (cpuset_has(cpus, cpu) && vec_push(&seen, place) < 0)
            rc = -ENOMEM;
    }
    vec_fini(&seen);
    return rc;
}

int placement_choose(struct plan *plan, struct group *group, const struct event_part *part,
                     struct tally_error *err)
{
    const struct cpuset *wanted = plan->target.cpus;
    const struct cpuset *own = group->pmu->cpus;
    group->cpus = own ? own : wanted;
    if (!(own && wanted) && (group->scope == SCOPE_TASK || !part->per_package))
        return 0;

    TRY(plan_online(plan, err));
    struct cpuset cpus = group->cpus ? *group->cpus : plan->online;
    if (wanted && group->pmu->kind == PMU_SYSTEM)
        TRY(error_if_shortage(err, keep_nearest(&cpus, wanted)));
    else if (wanted)
        cpuset_intersect(&cpus, wanted);
    if (part->per_package)
        TRY(error_if_shortage(err, keep_one_per_package(&cpus)));
    group->cpus = arena_copy(&plan->arena, &cpus, sizeof cpus);
    return group->cpus ? 0 : error_oom(err);
}

/* Whether the series counts on every kind of core, so that the task's whole time is its own. */
static bool covers_all_cores(const struct plan *plan, const struct series *series)
{
    return !series->pmu && series->event->part_count == plan->events->pmus.cores.len;
}

/* Whether only the CPU tells the kernel which of an event's core PMUs is meant. */
static bool needs_cpu(const struct resolved_event *event, const struct event_part *part)
{
    /* Before Linux 5.13 the PMU in a cache event's config is not refused, but ignored. */
    if (part->attr.f.type == PERF_TYPE_HW_CACHE && !perf_kernel_is_from("5.13"))
        return true;
    for (const struct event_part *other = event->parts; other < event->parts + event->part_count;
         other++)
        if (other != part && other->attr.f.type == part->attr.f.type &&
            (!perf_is_generic(&part->attr) || other->attr.f.config == part->attr.f.config))
            return true;
    return false;
}

static int use_clock(struct plan *plan, const struct group *group, struct series *series,
                     struct cpuset *clock_cpus, struct tally_error *err)
{
    TRY(plan_online(plan, err));
    if (!series->clock_cpus)
        series->clock_cpus = arena_new(&plan->arena, struct cpuset, 1);
    if (!series->clock_cpus)
        return error_oom(err);
    struct cpuset cpus;
    plan_group_cpus(plan, group, &cpus);
    cpuset_unite(series->clock_cpus, &cpus);
    cpuset_unite(clock_cpus, &cpus);
    series->skewed = true;
    return 0;
}

static int time_task_group(struct plan *plan, struct group *group, struct cpuset *clock_cpus,
                           struct tally_error *err)
{
    bool by_cpu = plan->target.by_cpu || target_logs_exits(&plan->target);
    bool hybrid = pmu_is_hybrid(&plan->events->pmus, group->pmu);
    group->bound = by_cpu;
    vec_each(member, &group->members) {
        struct series *series = plan_series_of(plan, member);
        group->bound |= hybrid && needs_cpu(series->event, member->part);
        if (!group->multiplexes || plan->target.sampled)
            continue;
        /* A pinned event that finds no counter stops its own times, so it needs the clock too. */
        if (by_cpu || (group->leader_flags & MOD_PINNED) ||
            (hybrid && !covers_all_cores(plan, series))) {
            member->time_rule = TIME_NONE;
            TRY(use_clock(plan, group, series, clock_cpus, err));
        } else if (hybrid) {
            member->time_rule = series->skewed ? TIME_NONE : TIME_SHARED;
            series->skewed = true;
        }
    }
    return group->bound ? plan_online(plan, err) : 0;
}

/* A series whose PMUs have none of the chosen CPUs would otherwise read as 0. */
static void mark_unplaced(struct plan *plan)
{
    bool *placed = arena_new(&plan->arena, bool, plan->series.len);
    vec_each(group, &plan->groups) {
        bool somewhere = !group->cpus || cpuset_next(group->cpus, -1) >= 0;
        vec_each(member, &group->members)
            if (placed)
                placed[member->series] |= somewhere;
    }
    for (size_t i = 0; placed && i < plan->series.len; i++) {
        struct series *series = &plan->series.items[i];
        if (placed[i] || !series->part || series->event->source != SOURCE_PERF)
            continue;
        GUARD(buf_fini) struct buf list = {0};
        const struct pmu *pmu = series->part->pmu;
        if (pmu->cpus)
            cpuset_print(pmu->cpus, &list);
        plan->arena.failed |= list.failed;
        series->absent = (struct absence){
            TALLY_NOT_SUPPORTED,
            list.len ? arena_printf(&plan->arena, "the PMU %s counts only on CPUs %s", pmu->name,
                                    buf_text(&list))
                     : arena_printf(&plan->arena, "the PMU %s has no CPU online", pmu->name),
            list.len ? "add one of them to -C" : ""};
    }
}

int placement_finish(struct plan *plan, struct tally_error *err)
{
    struct cpuset clock_cpus = {0};
    bool may_narrow = false; /* coverage.c may come to need the clock */
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members)
            member->time_rule = group->multiplexes ? TIME_OWN : TIME_RUNNING;
        if (group->scope == SCOPE_TASK)
            TRY(time_task_group(plan, group, &clock_cpus, err));
        vec_each(member, &group->members)
            may_narrow |= member->time_rule == TIME_SHARED;
    }
    mark_unplaced(plan);
    if (cpuset_next(&clock_cpus, -1) < 0 && !may_narrow)
        return 0;
    plan->clock_cpus = arena_copy(&plan->arena, &clock_cpus, sizeof clock_cpus);
    if (!plan->clock_cpus || plan_add_dummy(plan, &clock_cpus, &plan->clock) < 0)
        return error_oom(err);
    vec_last(&plan->groups)->cpus = plan->clock_cpus;
    return 0;
}
