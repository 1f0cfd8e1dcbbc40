#include "lib/counter/gauge.h"

#include "sys/clock.h"

static bool rusage_figure(const struct series *series, const struct rusage *usage, uint64_t *value)
{
    switch (series->part->attr.f.config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        *value = timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
        return true;
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        *value = (uint64_t)(usage->ru_nvcsw + usage->ru_nivcsw);
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS:
        *value = (uint64_t)(usage->ru_minflt + usage->ru_majflt);
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        *value = (uint64_t)usage->ru_minflt;
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        *value = (uint64_t)usage->ru_majflt;
        return true;
    default:
        return false;
    }
}

bool gauge_has_rusage(const struct series *series)
{
    /* rusage does not tell user from kernel. */
    unsigned levels = series->modifiers.flags & (MOD_USER | MOD_KERNEL);
    uint64_t value;
    return series->part && series->scope == SCOPE_TASK && !series->hidden &&
           series->part->attr.f.type == PERF_TYPE_SOFTWARE &&
           (!levels || levels == (MOD_USER | MOD_KERNEL) || series->event->level == LEVEL_KERNEL) &&
           rusage_figure(series, &(struct rusage){0}, &value);
}

static int read_cpu_times(const struct counter_set *set, const struct gauge *gauge,
                          struct cpu_times *times)
{
    enum target_kind kind = set->plan->target.kind;
    struct rusage usage = set->usage;
    if (gauge->cpu >= 0)
        return proc_cpu_times(gauge->cpu, times);
    if (gauge->tree) {
        TRY(tree_times_update(gauge->tree, set->plan->target.ids, set->plan->target.id_count));
        *times = gauge->tree->total;
        return 0;
    }
    if (kind == TARGET_COMMAND && !set->has_usage) {
        *times = (struct cpu_times){0};
        return set->command ? proc_process_times(set->command, times) : 0;
    }
    if (kind == TARGET_PROCESSES && gauge->id == getpid())
        getrusage(RUSAGE_SELF, &usage);
    else if (kind == TARGET_PROCESSES)
        return proc_process_times(gauge->id, times);
    else if (kind != TARGET_COMMAND && gauge->id == proc_own_tid())
        getrusage(RUSAGE_THREAD, &usage);
    else if (kind != TARGET_COMMAND)
        return proc_thread_times(gauge->id, times);
    *times = (struct cpu_times){timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime)};
    return 0;
}

static int read_source(const struct counter_set *set, const struct gauge *gauge, uint64_t now,
                       uint64_t *value)
{
    const struct series *series = &set->plan->series.items[gauge->series];
    struct cpu_times times;
    switch (series->event->source) {
    case SOURCE_DURATION:
        *value = now;
        return 0;
    case SOURCE_POWERCAP:
        return powercap_read(gauge->zone, value);
    case SOURCE_PERF:
        return rusage_figure(series, &set->usage, value) ? 0 : -EINVAL;
    default:
        TRY(read_cpu_times(set, gauge, &times));
        *value = series->event->source == SOURCE_USER_TIME ? times.user_ns : times.system_ns;
        return 0;
    }
}

static bool is_rusage(const struct counter_set *set, const struct gauge *gauge)
{
    return set->plan->series.items[gauge->series].caveats & CAVEAT_RUSAGE;
}

/* Reads the source, and adds the change to the total if the gauge is on. */
static void update(const struct counter_set *set, struct gauge *gauge)
{
    uint64_t now = clock_now();
    uint64_t value = gauge->last_value;
    int rc = read_source(set, gauge, now, &value);
    bool failed = rc < 0;
    if (gauge->on && gauge->zone && gauge->failed)
        gauge->shortage = 0; /* as for `failed`, below */
    error_keep_shortage(&gauge->shortage, rc);
    if (gauge->on) {
        /* Energy is a running total, so a later reading makes up for one that failed. */
        gauge->failed = failed || (gauge->failed && !gauge->zone);
        gauge->time += now - gauge->last_time;
        if (gauge->zone)
            gauge->total += powercap_difference(gauge->zone, gauge->last_value, value);
        else if (value > gauge->last_value)
            gauge->total += value - gauge->last_value;
    }
    gauge->last_value = value;
    gauge->last_time = now;
}

void gauge_switch(const struct counter_set *set, struct gauge *gauge, bool on)
{
    /* rusage arrives only after the command has ended, so its gauge stays on. */
    if (!on && is_rusage(set, gauge))
        return;
    update(set, gauge);
    gauge->on = on;
}

void gauge_reset(const struct counter_set *set, struct gauge *gauge)
{
    /* A shortage spoiled only the total that is dropped here. */
    if (gauge->shortage)
        gauge->failed = false;
    gauge->shortage = 0;
    update(set, gauge);
    gauge->total = gauge->time = 0;
}

struct count gauge_count(const struct counter_set *set, const struct gauge *gauge)
{
    struct gauge present = *gauge;
    if (present.on)
        update(set, &present);
    return (struct count){.series = gauge->series,
                          .cpu = gauge->cpu,
                          .reading = {present.total, present.time, present.time},
                          .shortage = present.shortage,
                          .failed = present.failed || present.shortage ||
                                    (is_rusage(set, gauge) && !set->has_usage)};
}

uint64_t gauges_period_ns(const struct counter_set *set)
{
    uint64_t period = UINT64_MAX;
    vec_each(gauge, &set->gauges)
        if (gauge->zone)
            period = min_u64(period, powercap_period_ns(gauge->zone));
    return period == UINT64_MAX ? 0 : period;
}

void gauges_poll(struct counter_set *set)
{
    vec_each(gauge, &set->gauges)
        if (gauge->zone && gauge->on)
            update(set, gauge);
}

static int add_zones(struct counter_set *set, struct series *series, struct gauge gauge)
{
    size_t count = series->pmu ? 1 : series->event->part_count;
    for (size_t i = 0; i < count; i++) {
        gauge.zone = series->part[i].zone;
        int rc = powercap_read(gauge.zone, &gauge.last_value);
        TRY(error_if_shortage(NULL, rc));
        struct arena *arena = &set->plan->arena;
        if (rc == -EACCES)
            series->absent = (struct absence){
                TALLY_NOT_PERMITTED,
                arena_printf(arena, "only root may read %s", gauge.zone->energy_path),
                "run as root"};
        else if (rc < 0)
            series->absent =
                (struct absence){TALLY_NOT_SUPPORTED,
                                 arena_printf(arena, "cannot use %s: %s", gauge.zone->energy_path,
                                              file_strerror(rc)),
                                 ""};
        TRY(vec_push(&set->gauges, gauge));
    }
    return 0;
}

static int add_cpu_times(struct counter_set *set, struct series *series, struct gauge gauge)
{
    const struct target *target = &set->plan->target;
    if (series->scope == SCOPE_CGROUP || target_is_every_task(target) ||
        (target->kind == TARGET_COMMAND && !target->inherit)) {
        series->absent =
            (struct absence){TALLY_NOT_SUPPORTED, "it is not kept for this kind of target",
                             "count task-clock or cpu-clock"};
        return 0;
    }
    if (target->kind == TARGET_SELF || target->kind == TARGET_COMMAND) {
        if (target->kind == TARGET_COMMAND && !target->whole_run)
            series->caveats |= CAVEAT_TICKS;
        gauge.id = proc_own_tid();
        return vec_push(&set->gauges, gauge);
    }
    if (target->tree) {
        series->caveats |= CAVEAT_TICKS;
        gauge.tree = arena_new(&set->arena, struct tree_times, 1);
        return gauge.tree ? vec_push(&set->gauges, gauge) : -ENOMEM;
    }
    if (target->id_count != 1 || target->ids[0] != getpid())
        series->caveats |= CAVEAT_TICKS;
    for (size_t i = 0; i < target->id_count; i++) {
        gauge.id = target->ids[i];
        TRY(vec_push(&set->gauges, gauge));
    }
    if (target->kind != TARGET_CPUS)
        return 0;
    cpuset_each(cpu, target->cpus ? target->cpus : &set->plan->online) {
        gauge.cpu = cpu;
        TRY(vec_push(&set->gauges, gauge));
    }
    return 0;
}

static int add_gauges(struct counter_set *set, uint32_t index)
{
    struct series *series = &set->plan->series.items[index];
    struct gauge gauge = {.series = index, .cpu = -1};
    if (series->hidden || series->absent.reason)
        return 0;
    switch (series->event->source) {
    case SOURCE_PERF:
        return series->caveats & CAVEAT_RUSAGE ? vec_push(&set->gauges, gauge) : 0;
    case SOURCE_DURATION:
        return vec_push(&set->gauges, gauge);
    case SOURCE_POWERCAP:
        return add_zones(set, series, gauge);
    default:
        return add_cpu_times(set, series, gauge);
    }
}

int gauges_open(struct counter_set *set, struct tally_error *err)
{
    for (uint32_t i = 0; i < set->plan->series.len; i++)
        TRY(error_if_shortage(err, add_gauges(set, i)));
    return 0;
}
