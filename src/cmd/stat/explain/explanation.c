#include "cmd/stat/explain/explanation.h"

#include <inttypes.h>

#include "base/scratch.h"
#include "cmd/stat/passes.h"
#include "lib/counter/attach.h"
#include "lib/event/vendor.h"
#include "sys/cpuid.h"
#include "sys/holders.h"
#include "target/selection/describe.h"

enum {
    FEWEST_CORE_COUNTERS =
        4, /* on any x86-64 or arm64 core that is likely to run Linux 5.4 or later */
    MOST_CORE_COUNTERS = 32,
    ARM_CPU_CYCLES = 0x11,
};

void explanation_fini(struct explanation *explanation)
{
    vec_fini(&explanation->opens);
    vec_fini(&explanation->demands);
    notes_fini(&explanation->notes);
    arena_fini(&explanation->arena);
}

bool planned_open_same_event(const struct planned_open *a, const struct planned_open *b)
{
    return a->series->event == b->series->event && a->series->hidden == b->series->hidden;
}

static int compare_opens(const void *left, const void *right)
{
    const struct planned_open *a = left;
    const struct planned_open *b = right;
    if (a->series->event != b->series->event)
        return COMPARE(a->series->event, b->series->event);
    if (a->series->hidden != b->series->hidden)
        return COMPARE(b->series->hidden, a->series->hidden); /* a leader that tally adds */
    return COMPARE(a->part, b->part);
}

static int add_opens(struct explanation *explanation, const struct plan *plan)
{
    size_t groups = 0;
    vec_each(group, &plan->groups) {
        size_t number = group->members.len > 1 ? ++groups : 0;
        vec_each(member, &group->members)
            if (member->part)
                TRY(vec_push(&explanation->opens,
                             (struct planned_open){plan_series_of(plan, member), member->part,
                                                   member, group, number}));
    }
    vec_each(series, &plan->series) {
        if (series->hidden || (series->part && series->event->source == SOURCE_PERF))
            continue;
        size_t parts = series->pmu || !series->part ? 1 : series->event->part_count;
        for (size_t i = 0; i < parts; i++)
            TRY(vec_push(&explanation->opens,
                         (struct planned_open){series, series->part ? series->part + i : NULL}));
    }
    vec_sort(&explanation->opens, compare_opens);
    return 0;
}

/* Which of the core's dedicated counters the event can use, as a bit; 0 if none. */
static unsigned fixed_counter_of(const struct planned_open *planned, bool intel)
{
    const struct perf_event_attr *attr = &planned->member->attr.f;
    /* Cycles, instructions and reference cycles: generic, and as Intel encodes them. */
    static const uint64_t codes[][2] = {{PERF_COUNT_HW_CPU_CYCLES, 0x3c},
                                        {PERF_COUNT_HW_INSTRUCTIONS, 0xc0},
                                        {PERF_COUNT_HW_REF_CPU_CYCLES, 0x300}};
    if (planned->part->pmu->kind != PMU_CORE || attr->type == PERF_TYPE_HW_CACHE)
        return 0;
    bool raw = attr->type != PERF_TYPE_HARDWARE;
    uint64_t config = raw ? attr->config : (uint32_t)attr->config;
    if (after_prefix(planned->part->pmu->name, "arm"))
        return config == (raw ? ARM_CPU_CYCLES : PERF_COUNT_HW_CPU_CYCLES);
    for (unsigned i = 0; intel && i < ARRAY_LEN(codes); i++)
        if (config == codes[i][raw])
            return 1U << i;
    return 0;
}

/* The counters that the `chosen` series need of a PMU. NULL chooses all. */
static struct counter_demand demand_on(const struct explanation *explanation, const struct pmu *pmu,
                                       const bool *chosen)
{
    struct counter_demand demand = {.pmu = pmu};
    bool intel = false;
    if (pmu->kind == PMU_CORE) {
        demand.counters = explanation->core.count;
        demand.watchdog = explanation->core.watchdog;
        intel = explanation->core.intel;
    }
    bool has_cycle_counter = intel || (pmu->kind == PMU_CORE && after_prefix(pmu->name, "arm"));
    unsigned fixed_taken = demand.watchdog;
    const struct cgroup *cgroup = NULL;
    vec_each(planned, &explanation->opens) {
        if (!planned->member || planned->part->pmu != pmu || !series_opens(planned->series) ||
            (planned->group->topdown && !(planned->member->attr.f.config & 0xff)))
            continue;
        if (chosen && !chosen[planned->member->series])
            continue;
        /* A CPU runs one cgroup at a time, so the first stands for them all. */
        cgroup = cgroup ? cgroup : planned->series->cgroup;
        if (planned->series->cgroup && planned->series->cgroup != cgroup &&
            explanation->request->selection.each_cgroup)
            continue;
        unsigned fixed = fixed_counter_of(planned, intel) & ~fixed_taken;
        fixed_taken |= fixed;
        demand.needed += !fixed;
    }
    size_t needed = demand.needed + (demand.watchdog && !has_cycle_counter);
    bool core = pmu->kind == PMU_CORE;
    if (demand.counters)
        demand.multiplexing = needed > demand.counters ? MULTIPLEXING_YES : MULTIPLEXING_NO;
    else if (core && needed > MOST_CORE_COUNTERS)
        demand.multiplexing = MULTIPLEXING_YES;
    else if (needed > (core ? FEWEST_CORE_COUNTERS : 1))
        demand.multiplexing = MULTIPLEXING_UNKNOWN;
    return demand;
}

static const struct counter_demand *find_demand(const struct explanation *explanation,
                                                const struct pmu *pmu)
{
    vec_each(demand, &explanation->demands)
        if (demand->pmu == pmu)
            return demand;
    return NULL;
}

static int read_core_counters(struct core_counters *core)
{
    if (sysfs_is_substituted())
        return 0;
    core->count = cpuid_counters(&core->intel);
    if (!core->count) {
        TRY(vendor_check(NULL));
        core->count = vendor_counters();
    }
    int watchdog = holders_nmi_watchdog();
    core->watchdog = watchdog > 0;
    return watchdog;
}

static int add_demands(struct explanation *explanation)
{
    vec_each(planned, &explanation->opens) {
        if (!planned->member || !series_opens(planned->series))
            continue;
        const struct pmu *pmu = planned->part->pmu;
        if ((pmu->kind != PMU_CORE && pmu->kind != PMU_SYSTEM) || find_demand(explanation, pmu))
            continue;
        if (pmu->kind == PMU_CORE)
            TRY(read_core_counters(&explanation->core));
        TRY(vec_push(&explanation->demands, demand_on(explanation, pmu, NULL)));
    }
    return 0;
}

static int is_likely_to_fit(const void *context, const struct plan *plan, const bool *chosen)
{
    const struct explanation *explanation = context;
    vec_each(whole, &explanation->demands) {
        struct counter_demand part = demand_on(explanation, whole->pmu, chosen);
        if (part.multiplexing == MULTIPLEXING_YES ||
            (!part.counters && part.needed > FEWEST_CORE_COUNTERS))
            return false;
    }
    return true;
}

static int add_passes(struct explanation *explanation, struct stat_request *request)
{
    explanation->pass_of =
        arena_new(&explanation->arena, unsigned, request->selection.plan.series.len);
    if (explanation->arena.failed)
        return -ENOMEM;
    int count = passes_predict(request, is_likely_to_fit, explanation, explanation->pass_of);
    TRY(count);
    explanation->passes = (unsigned)count;
    vec_each(demand, &explanation->demands) {
        if (demand->multiplexing != MULTIPLEXING_NO)
            notes_add(&explanation->notes,
                      "the passes are a forecast, for %u counters of %s; stat finds out from the "
                      "kernel what fits",
                      demand->counters ? demand->counters : FEWEST_CORE_COUNTERS,
                      demand->pmu->name);
        demand->multiplexing = MULTIPLEXING_NO;
    }
    if (count > 1 && passes_obstacle(request))
        notes_add(&explanation->notes, "stat refuses more than one pass, since %s",
                  passes_obstacle(request));
    return 0;
}

unsigned planned_open_pass(const struct explanation *explanation,
                           const struct planned_open *planned)
{
    return explanation->passes > 1
               ? explanation
                     ->pass_of[planned->series - explanation->request->selection.plan.series.items]
               : 0;
}

enum multiplexing planned_open_multiplexing(const struct explanation *explanation,
                                            const struct planned_open *planned)
{
    const struct counter_demand *demand =
        planned->group ? find_demand(explanation, planned->group->pmu) : NULL;
    return demand && !(planned->group->leader_flags & MOD_PINNED) ? demand->multiplexing
                                                                  : MULTIPLEXING_NO;
}

void planned_open_cpus(const struct explanation *explanation, const struct planned_open *planned,
                       struct cpuset *cpus)
{
    plan_group_cpus(&explanation->request->selection.plan, planned->group, cpus);
}

uint64_t planned_open_config(const struct planned_open *planned, unsigned index)
{
    return index == 1 && planned->part->probe ? 0 : perf_config(&planned->member->attr, index);
}

static bool counts_the_command(const struct plan *plan)
{
    return plan->target.kind == TARGET_COMMAND && !plan_is_system_wide(plan);
}

static const char *describe_duration(const struct stat_request *request, struct arena *arena)
{
    const struct target *target = &request->selection.plan.target;
    SCRATCH_BUF(text, arena->failed);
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

static void add_notes(struct explanation *explanation, const struct stat_request *request)
{
    const struct plan *plan = &request->selection.plan;
    struct notes *notes = &explanation->notes;
    vec_each(remark, &request->selection.remarks)
        notes_add(notes, "%s", *remark);
    notes_add_plan(notes, plan);
    vec_each(planned, &explanation->opens) {
        const struct series *series = planned->series;
        if (!planned->member || !series_opens(series))
            continue;
        if (series->hidden)
            notes_add(notes, "slots is added, since the kernel wants it to lead top-down events");
        if (series_is_system_wide(series) && plan->target.kind != TARGET_CPUS)
            notes_add(notes,
                      "a PMU with a cpumask cannot follow a task, so its events count system-wide");
        if (planned->part->probe && series->scope == SCOPE_TASK && plan->target.inherit)
            notes_add(notes,
                      "a probe that follows new tasks is defined in tracefs while the count lasts");
        if (pmu_is_hybrid(&plan->events->pmus, planned->part->pmu) && series->scope == SCOPE_TASK)
            notes_add(notes,
                      "each core PMU counts while a task is on its CPUs; time on another kind of "
                      "core is not multiplexing, and is not scaled for");
        if (planned->group_number && planned->group->weak && planned->group->multiplexes &&
            !series->event->optional)
            notes_add(notes, "a weak group is split if it does not fit the free counters");
    }
}

static void count_descriptors(struct explanation *explanation, const struct plan *plan)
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
                explanation->own_descriptors += cpuset_count(&cpus) * explanation->tasks;
        }
    }
    /* See open_guards(). */
    bool guarded = plan->target.kind == TARGET_COMMAND && plan->target.inherit;
    size_t guards = guarded ? (size_t)follows + follows_on_core : 0;
    explanation->own_descriptors += guards;
    explanation->descriptors = plan_descriptors(plan, explanation->tasks) + guards;
}

int explanation_build(struct explanation *explanation, struct stat_request *request,
                      struct tally_error *err)
{
    struct plan *plan = &request->selection.plan;
    *explanation = (struct explanation){.request = request, .tasks = 1};
    TRY(plan_online(plan, err));
    TRY(error_if_shortage(err, add_opens(explanation, plan)));
    TRY(error_if_shortage(err, add_demands(explanation)));
    if (request->no_multiplex)
        TRY(error_if_shortage(err, add_passes(explanation, request)));
    GUARD(buf_fini) struct buf counted = {0};
    TRY(error_if_shortage(err, describe_target(&request->selection, NULL, &counted)));
    explanation->counted =
        arena_printf(&explanation->arena, "%s, %s", buf_text(&counted), describe_levels(plan));
    explanation->duration = describe_duration(request, &explanation->arena);

    if (target_is_attached(&plan->target)) {
        TRY(attach_check(&plan->target, err));
        int tasks = attach_count_tasks(&plan->target);
        TRY(error_if_shortage(err, tasks));
        explanation->tasks = (size_t)tasks;
    }
    count_descriptors(explanation, plan);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    explanation->descriptor_limit = limit.rlim_max;
    add_notes(explanation, request);
    return 0;
}

int explanation_check(const struct explanation *explanation, struct tally_error *err)
{
    const struct selection *selection = &explanation->request->selection;
    TRY(pmu_table_check(&selection->events.pmus, err));
    TRY(plan_check(&selection->plan, err));
    bool failed = explanation->arena.failed || explanation->notes.arena.failed ||
                  selection->events.arena.failed;
    return failed ? error_oom(err) : 0;
}
