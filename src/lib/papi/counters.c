#include "lib/papi/counters.h"

#include <sched.h>

static unsigned levels_of(int domain)
{
    return (domain & PAPI_DOM_USER ? MOD_USER : 0) | (domain & PAPI_DOM_KERNEL ? MOD_KERNEL : 0) |
           (domain & PAPI_DOM_SUPERVISOR ? MOD_HYPERVISOR : 0);
}

static int add_event(struct papi_counters *counters, const struct papi_native *native)
{
    struct event_list *list = &counters->events;
    struct resolved_event event;
    struct tally_error err;
    list->default_levels = levels_of(counters->scope.domain);
    int rc = event_list_look_up(list, native->spelling, LOOKUP_QUIET, &event, &err);
    /* In the user domain, an event that only the kernel raises would give a false 0. */
    if (rc == 0 && event.level == LEVEL_KERNEL && !(event.modifiers.flags & MOD_KERNEL)) {
        list->default_levels = MOD_LEVELS;
        rc = event_list_look_up(list, native->spelling, LOOKUP_QUIET, &event, &err);
    }
    if (rc < 0)
        return fail_with(PAPI_ENOEVNT, &err);
    event.origin = (uint32_t)list->events.len;
    event.group = -1;
    /* A weak group is tried on the PMU, and is marked as split if it does not fit. */
    if (!counters->scope.multiplexed && event.part_count && event.parts->pmu->kind == PMU_CORE) {
        event.group = 0;
        event.modifiers.flags |= MOD_WEAK;
        list->groups = 1;
    }
    return vec_push(&list->events, event) < 0 ? fail(PAPI_ENOMEM) : PAPI_OK;
}

static int choose_target(struct papi_counters *counters, const struct papi_request *requests,
                         struct target *target)
{
    const struct papi_scope *scope = &counters->scope;
    int cpu = scope->cpu >= 0 ? scope->cpu : requests->native->cpu;
    *target = (struct target){.kind = TARGET_SELF, .inherit = scope->inherit};
    for (size_t i = 0; i < counters->count; i++) {
        int own = requests[i].native->cpu;
        if ((own >= 0 ? own : scope->cpu) != cpu)
            return fail_because(PAPI_ECOMBO, "the events of one set must have the same :cpu=N");
        target->sampled |= requests[i].period > 0;
    }
    if (scope->every_task && (scope->tid || scope->inherit))
        return fail_because(PAPI_ECOMBO, "a whole CPU's events cannot be attached or inherited");
    if (scope->every_task && cpu < 0)
        cpu = sched_getcpu();
    if (cpu >= 0 && target->sampled)
        return fail_because(PAPI_ECOMBO, "events that count on one CPU cannot interrupt");
    if (cpu >= 0) {
        char number[16];
        struct tally_error err;
        snprintf(number, sizeof number, "%d", cpu);
        if (cpuset_choose(&counters->cpus, number, &err) < 0)
            return fail_with(PAPI_EINVAL, &err);
        target->cpus = &counters->cpus;
        target->by_cpu = !scope->every_task;
    }
    if (scope->every_task) {
        target->kind = TARGET_CPUS;
    } else if (scope->tid) {
        target->kind = TARGET_THREADS;
        target->ids = &scope->tid;
        target->id_count = 1;
    }
    return PAPI_OK;
}

static int check_rows(const struct papi_counters *counters, const struct papi_request *requests)
{
    for (size_t i = 0; i < counters->plan.series.len; i++) {
        const struct series *series = &counters->plan.series.items[i];
        if (series->hidden)
            continue;
        if (series->event->origin != i)
            return fail_because(PAPI_ECOMBO, "several PMUs have a different %s; write PMU::EVENT",
                                series->event->name);
        if (requests[i].period &&
            (series->event->source != SOURCE_PERF || series_is_system_wide(series)))
            return fail_because(PAPI_ECMP, "%s cannot interrupt; use PAPI_OVERFLOW_FORCE_SW",
                                requests[i].native->name);
    }
    return PAPI_OK;
}

static void set_periods(struct plan *plan, const struct papi_request *requests)
{
    vec_each(group, &plan->groups)
        vec_each(member, &group->members)
            if (!plan_series_of(plan, member)->hidden)
                member->attr.f.sample_period = requests[member->series].period;
}

static int check_opened(const struct papi_counters *counters, const struct papi_request *requests)
{
    for (size_t i = 0; i < counters->count; i++) {
        const struct series *series = &counters->plan.series.items[i];
        const struct absence *absent = &series->absent;
        if (absent->reason)
            return fail_because(absent->state == TALLY_NOT_PERMITTED ? PAPI_EPERM
                                : requests[i].period                 ? PAPI_ECMP
                                                                     : PAPI_ENOEVNT,
                                "%s: %s%s%s", requests[i].native->name, absent->reason,
                                absent->fix[0] ? "; " : "", absent->fix);
    }
    vec_each(series, &counters->plan.series)
        if (series->caveats & CAVEAT_SPLIT)
            return fail_because(PAPI_ECNFLCT, "the CPU has no counters for all of these events at "
                                              "once; remove one, or use PAPI_set_multiplex");
    return PAPI_OK;
}

int papi_counters_open(const struct papi_request *requests, size_t count,
                       const struct papi_scope *scope, struct papi_counters **result)
{
    struct papi_counters *counters = *result = calloc(1, sizeof *counters);
    if (!counters)
        return fail(PAPI_ENOMEM);
    counters->count = count;
    counters->scope = *scope;
    counters->opener = library_thread();
    TRY(natives_init_list(&counters->events));
    for (size_t i = 0; i < count; i++)
        TRY(add_event(counters, requests[i].native));
    struct target target;
    TRY(choose_target(counters, requests, &target));

    struct plan *plan = &counters->plan;
    struct tally_error err;
    if (plan_build(plan, &counters->events, &target, &err) < 0)
        return fail_with(err.code == E2BIG ? PAPI_ECOUNT : PAPI_EINVAL, &err);
    TRY(check_rows(counters, requests));
    set_periods(plan, requests);
    /* Registers and descriptors know nothing of children, or of a pause by subtraction. */
    bool reads_fast = target.kind == TARGET_SELF && !target.inherit && !target.by_cpu;
    if (reads_fast)
        fast_reader_prepare(plan);
    if (counter_set_open(&counters->set, plan, 0, &counters->notes, &err) < 0)
        return fail_with(PAPI_EINVAL, &err);
    TRY(check_opened(counters, requests));
    if (!counters->set.probes.len)
        fd_close(&counters->events.tracefs);
    if (reads_fast)
        fast_reader_init(&counters->fast, &counters->set, true);
    counter_set_start(&counters->set, false);
    return counter_set_check(&counters->set, &err) < 0 ? fail_with(PAPI_ESYS, &err) : PAPI_OK;
}

void papi_counters_close(struct papi_counters **pointer)
{
    struct papi_counters *counters = *pointer;
    if (!counters)
        return;
    *pointer = NULL;
    int saved = errno;
    fast_reader_fini(&counters->fast);
    counter_set_close(&counters->set);
    plan_fini(&counters->plan);
    notes_fini(&counters->notes);
    event_list_fini(&counters->events);
    free(counters);
    errno = saved;
}

int papi_counters_switch(struct papi_counters *counters, bool on)
{
    counter_set_switch(&counters->set, NULL, on);
    if (!counters->set.switch_failure)
        return PAPI_OK;
    errno = counters->set.switch_failure;
    return fail(PAPI_ESYS);
}

void papi_counters_reset(struct papi_counters *counters)
{
    counter_set_reset(&counters->set);
    fast_reader_rebase(&counters->fast, &counters->set);
}

/* Stores a count in the kernel's own unit, and returns as papi_counters_read() does. */
static int store(const struct papi_counters *counters, size_t index, struct tally_value value,
                 long long *counts)
{
    if (value.state == TALLY_COUNTED) {
        counts[index] = (long long)value.raw;
        return PAPI_OK;
    }
    if (value.state == TALLY_ESTIMATED) {
        counts[index] = (long long)(value.value / counters->plan.series.items[index].part->scale);
        return COUNTS_ESTIMATED;
    }
    /* An event that has not had its turn yet is normal in a multiplexed set. */
    counts[index] = 0;
    return value.state == TALLY_NEVER_SCHEDULED && counters->scope.multiplexed ? COUNTS_ESTIMATED
                                                                               : fail(PAPI_ECLOST);
}

static void add_count(void *context, const struct count *count)
{
    struct sum *sums = context;
    sum_add(&sums[count->series], count->reading, count->failed);
}

static __attribute__((noinline)) int read_sums(const struct papi_counters *counters,
                                               long long *counts)
{
    struct sum sums[counters->plan.series.len];
    memset(sums, 0, sizeof sums);
    counter_set_visit(&counters->set, add_count, sums);
    int result = PAPI_OK;
    for (size_t i = 0; i < counters->count; i++) {
        int rc = store(counters, i, sum_value(&sums[i], &counters->plan.series.items[i]), counts);
        TRY(rc);
        result |= rc;
    }
    return result;
}

struct papi_fast_output {
    const struct papi_counters *counters;
    long long *counts;
    int result;
};

ALWAYS_INLINE void put_count(void *context, size_t index, struct reading reading)
{
    struct papi_fast_output *output = context;
    output->counts[index] = (long long)reading.raw;
    if (LIKELY(reading.enabled == reading.running))
        return;
    const struct papi_counters *counters = output->counters;
    struct tally_value value = reading_value(reading, &counters->plan.series.items[index]);
    int rc = store(counters, index, value, output->counts);
    if (output->result >= 0 && rc != PAPI_OK)
        output->result = rc;
}

int papi_counters_read(const struct papi_counters *counters, long long *counts)
{
    struct papi_fast_output output = {counters, counts, PAPI_OK};
    if (LIKELY(counters->fast.usable && fast_read(&counters->fast, put_count, &output)))
        return output.result;
    return read_sums(counters, counts);
}
