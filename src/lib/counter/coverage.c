#include "lib/counter/coverage.h"

#include "base/scratch.h"

static void name_after(struct plan *plan, struct series *series, const char *pmu)
{
    series->pmu = pmu;
    if (series->caveats & CAVEAT_USER_ONLY)
        plan_set_levels(plan, series, series->modifiers.flags & MOD_EXCLUDES);
    else
        series->name = event_name(series->event, pmu, series->event->typed, &plan->arena);
}

/* A task's time on the cores that lack the event must not pass for multiplexing. */
static void time_by_clock(struct plan *plan, uint32_t index, const struct cpuset *cpus,
                          open_event_vec *events)
{
    plan->series.items[index].clock_cpus = arena_copy(&plan->arena, cpus, sizeof *cpus);
    vec_each(group, &plan->groups)
        vec_each(member, &group->members)
            if (member->series == index)
                member->time_rule = TIME_NONE;
    vec_each(opened, events)
        if (opened->member->series == index)
            opened->time_rule = TIME_NONE;
}

bool coverage_narrow(struct plan *plan, struct member *member, open_event_vec *events)
{
    struct series *series = plan_series_of(plan, member);
    if (series->hidden || !pmu_is_hybrid(&plan->events->pmus, member->part->pmu))
        return false;
    member->left_out = true;
    SCRATCH_BUF(kinds, plan->arena.failed);
    struct cpuset cpus = {0};
    vec_each(group, &plan->groups) {
        vec_each(other, &group->members) {
            if (other->series != member->series || other->left_out || !group->cpus ||
                cpuset_next(group->cpus, -1) < 0)
                continue;
            buf_join(&kinds, "+", other->part->pmu->name);
            cpuset_unite(&cpus, group->cpus);
            series->part = other->part;
        }
    }
    if (!kinds.len) {
        if (series->caveats & CAVEAT_SOME_CORES)
            name_after(plan, series, NULL);
        series->caveats &= ~(unsigned)CAVEAT_SOME_CORES;
        return false;
    }
    series->caveats |= CAVEAT_SOME_CORES;
    name_after(plan, series, arena_strdup(&plan->arena, buf_text(&kinds)));
    if (series->scope == SCOPE_TASK && !plan->target.sampled)
        time_by_clock(plan, member->series, &cpus, events);
    return true;
}

void coverage_widen_clock(struct plan *plan)
{
    vec_each(series, &plan->series)
        if ((series->caveats & CAVEAT_SOME_CORES) && series->clock_cpus)
            cpuset_unite(plan->clock_cpus, series->clock_cpus);
}
