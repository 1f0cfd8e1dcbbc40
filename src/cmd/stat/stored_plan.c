#include "cmd/stat/stored_plan.h"

static const struct pmu any_pmu = {"", .kind = PMU_CORE};
static const struct pmu system_pmu = {"", .kind = PMU_SYSTEM};

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static unsigned levels_of(const struct perf_event_attr *attr)
{
    if (!attr->exclude_user && !attr->exclude_kernel)
        return 0;
    return (attr->exclude_user ? 0 : MOD_USER) | (attr->exclude_kernel ? 0 : MOD_KERNEL) |
           (attr->exclude_hv ? 0 : MOD_HYPERVISOR);
}

static unsigned caveats_of(uint32_t flags)
{
    return (flags & COUNTED_RUSAGE ? CAVEAT_RUSAGE : 0) |
           (flags & COUNTED_PROCFS ? CAVEAT_TICKS : 0) |
           (flags & COUNTED_POWERCAP ? CAVEAT_POWERCAP : 0) |
           (flags & COUNTED_USER_ONLY ? CAVEAT_USER_ONLY : 0);
}

static int add_series(struct plan *plan, const struct count_reader *counts, uint32_t index)
{
    const struct counted_event *stored = &counts->round.events.items[index];
    const union perf_attr *attr = &counts->reader->events.items[index].attr;
    struct resolved_event *event = arena_new(&plan->arena, struct resolved_event, 1);
    struct event_part *part = arena_new(&plan->arena, struct event_part, 1);
    struct cgroup *cgroup = arena_new(&plan->arena, struct cgroup, 1);
    if (plan->arena.failed)
        return -ENOMEM;
    uint32_t flags = stored->flags;
    bool clock = is_clock(&attr->f);
    *part = (struct event_part){flags & COUNTED_SYSTEM_WIDE ? &system_pmu : &any_pmu, *attr,
                                clock ? 1 : stored->scale, stored->unit,
                                .snapshot = flags & COUNTED_SNAPSHOT};
    struct modifiers modifiers = {levels_of(&attr->f)};
    *event =
        (struct resolved_event){reader_event_name(counts->reader, index),
                                .source = flags & COUNTED_BY_TOOL ? SOURCE_DURATION : SOURCE_PERF,
                                .level = clock ? LEVEL_IGNORED : LEVEL_EITHER,
                                .parts = part,
                                .part_count = 1,
                                .group = -1,
                                .optional = flags & COUNTED_DEFAULT};
    /* A row whose name has no modifier gets a remark on its levels. */
    const char *end = event->name + strlen(event->name);
    while (end > event->name && !char_in(end[-1], ":/"))
        end--;
    if (end > event->name && *end && modifiers_valid(end))
        event->typed = modifiers;

    /* A cgroup's series follow each other, and ratios are found among those with one cgroup. */
    const struct cgroup *before = index ? vec_last(&plan->series)->cgroup : NULL;
    *cgroup = (struct cgroup){stored->cgroup, ""};
    if (*stored->cgroup)
        event->cgroup = before && streq(before->name, stored->cgroup) ? before : cgroup;
    bool is_generic = attr->f.type == PERF_TYPE_HARDWARE || attr->f.type == PERF_TYPE_HW_CACHE;
    uint32_t core_type = is_generic ? (uint32_t)(attr->f.config >> 32) : 0;
    bool per_cpu = counts->is_tallys ? flags & COUNTED_PER_CPU : plan->target.kind == TARGET_CPUS;
    TRY(vec_push(&plan->events->events, *event));
    return vec_push(&plan->series,
                    (struct series){event, part, event->name,
                                    core_type ? arena_printf(&plan->arena, "%u", core_type) : NULL,
                                    per_cpu ? SCOPE_CPU : SCOPE_TASK, event->cgroup, modifiers,
                                    caveats_of(flags), .refused = {.reason = "", .fix = ""}});
}

/* A group for each series says on which CPUs it was counted. */
static int add_groups(struct plan *plan, const struct count_round *round)
{
    struct cpuset *cpus = arena_new(&plan->arena, struct cpuset, plan->series.len);
    if (plan->arena.failed)
        return -ENOMEM;
    vec_each(count, &round->counts)
        if (count->cpu >= 0)
            cpuset_add(&cpus[count->event], count->cpu);
    for (uint32_t i = 0; i < plan->series.len; i++) {
        TRY(vec_push(
            &plan->groups,
            (struct group){.pmu = &any_pmu, .cpus = cpuset_count(&cpus[i]) ? &cpus[i] : NULL}));
        TRY(vec_push(&vec_last(&plan->groups)->members, (struct member){i}));
    }
    return 0;
}

int stored_plan_build(struct selection *selection, const struct count_reader *counts)
{
    struct plan *plan = &selection->plan;
    const struct count_round *round = &counts->round;
    plan->events = &selection->events;
    plan->clock = plan->sideband = NO_SERIES;
    vec_each(count, &round->counts)
        if (count->cpu >= 0)
            cpuset_add(&plan->online, count->cpu);
    bool every_task = round->events.len && (round->events.items->flags & COUNTED_EVERY_TASK);
    plan->target.kind = cpuset_count(&plan->online) ? TARGET_CPUS
                        : every_task                ? TARGET_PROCESSES
                                                    : TARGET_COMMAND;
    TRY(vec_push(&plan->events->pmus.cores, &any_pmu));
    for (uint32_t i = 0; i < round->events.len; i++)
        TRY(add_series(plan, counts, i));
    return add_groups(plan, round);
}

/* perf stores nothing for an event that it could not open, and zeros for one that was never on. */
static void infer_states(struct plan *plan, const struct count_round *round, bool *was_on)
{
    vec_each(series, &plan->series)
        series->absent = (struct absence){TALLY_NOT_SUPPORTED, "the recording has no count", ""};
    memset(was_on, false, plan->series.len);
    vec_each(count, &round->counts) {
        plan->series.items[count->event].absent = (struct absence){0};
        was_on[count->event] |= count->reading.enabled || count->reading.raw;
    }
}

void stored_plan_update(struct plan *plan, const struct count_reader *counts, bool *was_on)
{
    if (!counts->is_tallys) {
        infer_states(plan, &counts->round, was_on);
        return;
    }
    for (size_t i = 0; i < plan->series.len; i++) {
        const struct counted_event *stored = &counts->round.events.items[i];
        struct series *series = &plan->series.items[i];
        series->absent = stored->absent.state ? stored->absent : (struct absence){0};
        series->misses_tasks = stored->flags & COUNTED_ESTIMATE;
        series->skewed = stored->flags & COUNTED_SKEWED;
        was_on[i] = stored->flags & COUNTED_ON;
    }
}
