#include "cmd/stat/explain/outline.h"

#include <inttypes.h>

#include "cmd/stat/passes.h"
#include "lib/counter/attach.h"
#include "lib/event/vendor.h"
#include "sys/cpuid.h"
#include "sys/holders.h"
#include "target/selection/describe.h"

enum {
    FEWEST_CORE_COUNTERS = 4, /* of any x86-64 or arm64 core that Linux 5.4 is likely to meet */
    MOST_CORE_COUNTERS = 32,
    ARM_CPU_CYCLES = 0x11,
};

void outline_fini(struct outline *outline)
{
    vec_fini(&outline->openings);
    vec_fini(&outline->demands);
    notes_fini(&outline->notes);
    arena_fini(&outline->arena);
}

bool opening_same_event(const struct opening *a, const struct opening *b)
{
    return a->series->event == b->series->event && a->series->hidden == b->series->hidden;
}

static int compare_openings(const void *left, const void *right)
{
    const struct opening *a = left;
    const struct opening *b = right;
    if (a->series->event != b->series->event)
        return COMPARE(a->series->event, b->series->event);
    if (a->series->hidden != b->series->hidden)
        return COMPARE(b->series->hidden, a->series->hidden); /* a leader that tally adds */
    return COMPARE(a->part, b->part);
}

static int add_openings(struct outline *outline, const struct plan *plan)
{
    size_t groups = 0;
    vec_each(group, &plan->groups) {
        size_t number = group->members.len > 1 ? ++groups : 0;
        vec_each(member, &group->members)
            if (member->part)
                TRY(vec_push(&outline->openings,
                             (struct opening){plan_series_of(plan, member), member->part, member,
                                              group, number}));
    }
    vec_each(series, &plan->series) {
        if (series->hidden || (series->part && series->event->source == SOURCE_PERF))
            continue;
        size_t parts = series->pmu || !series->part ? 1 : series->event->part_count;
        for (size_t i = 0; i < parts; i++)
            TRY(vec_push(&outline->openings,
                         (struct opening){series, series->part ? series->part + i : NULL}));
    }
    vec_sort(&outline->openings, compare_openings);
    return 0;
}

/* Which of the core's dedicated counters the event can use, as a bit; 0 if none. */
static unsigned fixed_counter_of(const struct opening *opening, bool intel)
{
    const struct perf_event_attr *attr = &opening->member->attr.f;
    /* Cycles, instructions and reference cycles: generic, and as Intel encodes them. */
    static const uint64_t codes[][2] = {{PERF_COUNT_HW_CPU_CYCLES, 0x3c},
                                        {PERF_COUNT_HW_INSTRUCTIONS, 0xc0},
                                        {PERF_COUNT_HW_REF_CPU_CYCLES, 0x300}};
    if (opening->part->pmu->kind != PMU_CORE || attr->type == PERF_TYPE_HW_CACHE)
        return 0;
    bool raw = attr->type != PERF_TYPE_HARDWARE;
    uint64_t config = raw ? attr->config : (uint32_t)attr->config;
    if (after_prefix(opening->part->pmu->name, "arm"))
        return config == (raw ? ARM_CPU_CYCLES : PERF_COUNT_HW_CPU_CYCLES);
    for (unsigned i = 0; intel && i < ARRAY_LEN(codes); i++)
        if (config == codes[i][raw])
            return 1U << i;
    return 0;
}

/* Of the series that are marked, or of all. */
static struct demand demand_on(const struct outline *outline, const struct pmu *pmu,
                               const bool *chosen)
{
    struct demand demand = {.pmu = pmu};
    bool intel = false;
    if (pmu->kind == PMU_CORE && !sysfs_is_substituted()) {
        demand.counters = cpuid_counters(&intel);
        demand.counters = demand.counters ? demand.counters : vendor_counters();
        demand.watchdog = holders_nmi_watchdog();
    }
    bool has_cycle_counter = intel || (pmu->kind == PMU_CORE && after_prefix(pmu->name, "arm"));
    unsigned fixed_taken = demand.watchdog;
    const struct cgroup *cgroup = NULL;
    vec_each(opening, &outline->openings) {
        if (!opening->member || opening->part->pmu != pmu || !series_opens(opening->series) ||
            (opening->group->topdown && !(opening->member->attr.f.config & 0xff)))
            continue;
        if (chosen && !chosen[opening->member->series])
            continue;
        /* A CPU runs one cgroup at a time, so the first stands for them all. */
        cgroup = cgroup ? cgroup : opening->series->cgroup;
        if (opening->series->cgroup && opening->series->cgroup != cgroup &&
            outline->request->selection.each_cgroup)
            continue;
        unsigned fixed = fixed_counter_of(opening, intel) & ~fixed_taken;
        fixed_taken |= fixed;
        demand.needed += !fixed;
    }
    size_t needed = demand.needed + (demand.watchdog && !has_cycle_counter);
    bool core = pmu->kind == PMU_CORE;
    if (demand.counters)
        demand.sharing = needed > demand.counters ? SHARING_YES : SHARING_NO;
    else if (core && needed > MOST_CORE_COUNTERS)
        demand.sharing = SHARING_YES;
    else if (needed > (core ? FEWEST_CORE_COUNTERS : 1))
        demand.sharing = SHARING_UNKNOWN;
    return demand;
}

static const struct demand *find_demand(const struct outline *outline, const struct pmu *pmu)
{
    vec_each(demand, &outline->demands)
        if (demand->pmu == pmu)
            return demand;
    return NULL;
}

static int add_demands(struct outline *outline)
{
    vec_each(opening, &outline->openings) {
        if (!opening->member || !series_opens(opening->series))
            continue;
        const struct pmu *pmu = opening->part->pmu;
        if ((pmu->kind == PMU_CORE || pmu->kind == PMU_SYSTEM) && !find_demand(outline, pmu))
            TRY(vec_push(&outline->demands, demand_on(outline, pmu, NULL)));
    }
    return 0;
}

static bool is_likely_to_fit(const void *context, const struct plan *plan, const bool *chosen)
{
    const struct outline *outline = context;
    vec_each(whole, &outline->demands) {
        struct demand part = demand_on(outline, whole->pmu, chosen);
        if (part.sharing == SHARING_YES || (!part.counters && part.needed > FEWEST_CORE_COUNTERS))
            return false;
    }
    return true;
}

static int add_passes(struct outline *outline, struct stat_request *request)
{
    outline->pass_of = arena_new(&outline->arena, unsigned, request->selection.plan.series.len);
    if (outline->arena.failed)
        return -ENOMEM;
    int count = passes_foresee(request, is_likely_to_fit, outline, outline->pass_of);
    TRY(count);
    outline->passes = (unsigned)count;
    vec_each(demand, &outline->demands) {
        if (demand->sharing != SHARING_NO)
            notes_add(&outline->notes,
                      "the passes are a forecast, for %u counters of %s; stat finds out from the "
                      "kernel what fits",
                      demand->counters ? demand->counters : FEWEST_CORE_COUNTERS,
                      demand->pmu->name);
        demand->sharing = SHARING_NO;
    }
    if (count > 1 && passes_obstacle(request))
        notes_add(&outline->notes, "stat refuses more than one pass, since %s",
                  passes_obstacle(request));
    return 0;
}

unsigned opening_pass(const struct outline *outline, const struct opening *opening)
{
    return outline->passes > 1
               ? outline->pass_of[opening->series - outline->request->selection.plan.series.items]
               : 0;
}

enum sharing opening_sharing(const struct outline *outline, const struct opening *opening)
{
    const struct demand *demand = opening->group ? find_demand(outline, opening->group->pmu) : NULL;
    return demand && !(opening->group->leader_flags & MOD_PINNED) ? demand->sharing : SHARING_NO;
}

void opening_cpus(const struct outline *outline, const struct opening *opening, struct cpuset *cpus)
{
    plan_group_cpus(&outline->request->selection.plan, opening->group, cpus);
}

uint64_t opening_config(const struct opening *opening, unsigned index)
{
    return index == 1 && opening->part->probe ? 0 : perf_config(&opening->member->attr, index);
}

static bool counts_the_command(const struct plan *plan)
{
    return plan->target.kind == TARGET_COMMAND && !plan_is_system_wide(plan);
}

static const char *describe_duration(const struct stat_request *request, struct arena *arena)
{
    const struct target *target = &request->selection.plan.target;
    GUARD(buf_fini) struct buf text = {0};
    if (request->delay_ms > 0)
        buf_printf(&text, "from %" PRId64 " ms after the start ", request->delay_ms);
    else if (request->delay_ms == DELAY_UNTIL_ENABLED)
        buf_puts(&text, "from the first 'enable' on --control ");
    else if (target->from_exec && counts_the_command(&request->selection.plan))
        buf_puts(&text, "from its exec ");
    if (request->selection.argv)
        buf_printf(&text, "until %s exits", describe_command(&request->selection));
    else
        buf_puts(&text, target->id_count ? "until the target ends, or Ctrl-C" : "until Ctrl-C");
    if (request->timeout_ns)
        buf_printf(&text, ", for at most %" PRIu64 " ms",
                   request->timeout_ns / (uint64_t)NS_PER_MS);
    if (request->interval_count)
        buf_printf(&text, ", for at most %" PRIu64 " intervals", request->interval_count);
    if (request->selection.argv && !counts_the_command(&request->selection.plan))
        buf_printf(&text, "; %s only sets the duration", describe_command(&request->selection));
    if (request->repeat > 1)
        buf_printf(&text, "; %" PRIu64 " times over", request->repeat);
    return arena_strdup(arena, buf_text(&text));
}

static void add_notes(struct outline *outline, const struct stat_request *request)
{
    const struct plan *plan = &request->selection.plan;
    struct notes *notes = &outline->notes;
    vec_each(remark, &request->selection.remarks)
        notes_add(notes, "%s", *remark);
    notes_add_plan(notes, plan);
    vec_each(opening, &outline->openings) {
        const struct series *series = opening->series;
        if (!opening->member || !series_opens(series))
            continue;
        if (series->hidden)
            notes_add(notes, "slots is added, since the kernel wants it to lead top-down events");
        if (series_is_system_wide(series) && plan->target.kind != TARGET_CPUS)
            notes_add(notes,
                      "a PMU with a cpumask cannot follow a task, so its events count system-wide");
        if (opening->part->probe && series->scope == SCOPE_TASK && plan->target.inherit)
            notes_add(notes,
                      "a probe that follows new tasks is defined in tracefs while the count lasts");
        if (pmu_is_hybrid(&plan->events->pmus, opening->part->pmu) && series->scope == SCOPE_TASK)
            notes_add(notes,
                      "each core PMU counts while a task is on its CPUs; time on another kind of "
                      "core is not multiplexing, and is not scaled for");
        if (opening->group_number && opening->group->weak && opening->group->multiplexes &&
            !series->event->optional)
            notes_add(notes, "a weak group is split if it does not fit the free counters");
    }
}

static void count_descriptors(struct outline *outline, const struct plan *plan)
{
    bool follows = false;
    bool follows_on_core = false;
    vec_each(group, &plan->groups) {
        struct cpuset cpus;
        plan_group_cpus(plan, group, &cpus);
        vec_each(member, &group->members) {
            if (group->scope != SCOPE_TASK || !series_opens(plan_series_of(plan, member)))
                continue;
            follows = true;
            follows_on_core |= member->part && member->part->pmu->kind == PMU_CORE;
            if (!member->part)
                outline->own_descriptors += cpuset_count(&cpus) * outline->tasks;
        }
    }
    /* See open_guards(). */
    bool guarded = plan->target.kind == TARGET_COMMAND && plan->target.inherit;
    size_t guards = guarded ? (size_t)follows + follows_on_core : 0;
    outline->own_descriptors += guards;
    outline->descriptors = plan_descriptors(plan, outline->tasks) + guards;
}

int outline_build(struct outline *outline, struct stat_request *request, struct tally_error *err)
{
    struct plan *plan = &request->selection.plan;
    *outline = (struct outline){.request = request, .tasks = 1};
    TRY(plan_online(plan, err));
    if (add_openings(outline, plan) < 0 || add_demands(outline) < 0 ||
        (request->no_multiplex && add_passes(outline, request) < 0))
        return error_oom(err);
    GUARD(buf_fini) struct buf counted = {0};
    describe_target(&request->selection, NULL, &counted);
    outline->counted =
        arena_printf(&outline->arena, "%s, %s", buf_text(&counted), describe_levels(plan));
    outline->duration = describe_duration(request, &outline->arena);

    if (target_is_attached(&plan->target)) {
        TRY(attach_check(&plan->target, err));
        outline->tasks = attach_count_tasks(&plan->target);
    }
    count_descriptors(outline, plan);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    outline->descriptor_limit = limit.rlim_max;
    add_notes(outline, request);
    return outline->arena.failed ? error_oom(err) : 0;
}
