#include "metrics/metric/derive.h"

#include "base/text.h"
#include "metrics/metric/formula.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define CACHE_LOADS(id, result) PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##id | (result) << 16
#define CACHE_RATIO(id, name, label)                        \
    {                                                       \
        CACHE_LOADS(id, 1), CACHE_LOADS(id, 0), name, label \
    }

static const struct builtin_ratio {
    uint32_t type, config, base_type, base_config;
    const char *name, *label;
} ratios[] = {
    {HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), "ipc", "insn per cycle"},
    {HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), "branch_miss_ratio",
     "of all branches"},
    {HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), "cache_miss_ratio", "of all cache refs"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES), "frontend_idle",
     "frontend cycles idle"},
    {HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), "backend_idle", "backend cycles idle"},
    CACHE_RATIO(L1D, "l1d_miss_ratio", "of all L1-dcache accesses"),
    CACHE_RATIO(L1I, "l1i_miss_ratio", "of all L1-icache accesses"),
    CACHE_RATIO(LL, "llc_miss_ratio", "of all LL-cache accesses"),
    CACHE_RATIO(DTLB, "dtlb_miss_ratio", "of all dTLB cache accesses"),
    CACHE_RATIO(ITLB, "itlb_miss_ratio", "of all iTLB cache accesses"),
};

static bool is_counted(const struct series *series)
{
    return !series->hidden && !series->absent.reason && series->event->source == SOURCE_PERF;
}

static bool is_event(const struct series *series, uint32_t type, uint32_t config)
{
    return series->part->attr.f.type == type && (uint32_t)series->part->attr.f.config == config;
}

static bool same_place(const struct series *a, const struct series *b)
{
    return a->scope == b->scope && a->cgroup == b->cgroup;
}

/*
 * Finds a ratio's divisor: a series that is counted in the same way, preferably in the same group.
 */
static uint32_t find_base(const struct plan *plan, const struct series *series,
                          const struct builtin_ratio *ratio)
{
    uint32_t found = NO_SERIES;
    vec_each(base, &plan->series) {
        if (!is_counted(base) || !is_event(base, ratio->base_type, ratio->base_config) ||
            !same_place(base, series) || base->part->pmu != series->part->pmu ||
            base->event->part_count != series->event->part_count ||
            !streq(base->pmu ?: "", series->pmu ?: "") ||
            (base->modifiers.flags ^ series->modifiers.flags) & MOD_EXCLUDES)
            continue;
        if (found == NO_SERIES || base->event->group == series->event->group)
            found = (uint32_t)(base - plan->series.items);
    }
    return found;
}

static uint32_t find_clock(const struct plan *plan, const struct series *series)
{
    vec_each(clock, &plan->series)
        if (is_counted(clock) && event_is_clock(clock->event) && same_place(clock, series))
            return (uint32_t)(clock - plan->series.items);
    return NO_SERIES;
}

static struct derivation derive_system_wide(const struct series *series)
{
    const char *unit = series_unit(series);
    if (text_same(unit, "Joules"))
        return (struct derivation){"watts", "W", "Watts", NO_SERIES, NS_PER_SEC, 3};
    if (streq(unit, "ns"))
        return (struct derivation){"busy", "%", "of the time", NO_SERIES, 100, 2};
    return (struct derivation){"rate", "/sec", NULL, NO_SERIES, NS_PER_SEC, 3};
}

static struct derivation derive(const struct plan *plan, const struct series *series,
                                uint32_t clock)
{
    if (series->hidden || series->absent.reason || series->part->snapshot)
        return (struct derivation){0};
    if (series_is_system_wide(series))
        return derive_system_wide(series);
    if (!is_counted(series))
        return (struct derivation){0};
    if (event_is_clock(series->event))
        return (struct derivation){"cpus_utilized", "", "CPUs utilized", NO_SERIES, 1, 3};
    array_each(ratio, ratios) {
        bool applies = is_event(series, ratio->type, ratio->config);
        uint32_t base = applies ? find_base(plan, series, ratio) : NO_SERIES;
        bool percent = ratio != ratios;
        if (base != NO_SERIES)
            return (struct derivation){ratio->name, percent ? "%" : "", ratio->label,
                                       base,        percent ? 100 : 1,  2};
    }
    if (clock == NO_SERIES)
        return (struct derivation){0};
    /* A frequency needs all the cycles: those of every privilege level and every kind of core. */
    if (is_event(series, HARDWARE(CPU_CYCLES)) && !(series->modifiers.flags & MOD_EXCLUDES) &&
        !series->pmu && series->event->part_count == plan->events->pmus.cores.len)
        return (struct derivation){"ghz", "GHz", "GHz", clock, 1, 3};
    return (struct derivation){"rate", "/sec", NULL, clock, NS_PER_SEC, 3};
}

void derive_all(const struct plan *plan, struct derivation *derivations)
{
    uint32_t clock = NO_SERIES;
    for (size_t i = 0; i < plan->series.len; i++) {
        const struct series *series = &plan->series.items[i];
        if (!i || !same_place(series, series - 1))
            clock = find_clock(plan, series);
        derivations[i] = derive(plan, series, clock);
    }
}

void derive_print(const struct plan *plan, const struct derivation *derivation, uint32_t series,
                  struct buf *out)
{
    bool by_time = derivation->divisor == NO_SERIES;
    double factor = derivation->factor / (by_time ? (double)NS_PER_SEC : 1);
    formula_print_name(plan->series.items[series].name, out);
    buf_puts(out, by_time ? " / duration_time" : " / ");
    if (!by_time)
        formula_print_name(plan->series.items[derivation->divisor].name, out);
    if (factor == 1)
        return;
    buf_puts(out, " * ");
    formula_print(&(struct formula){OP_NUMBER, .number = factor}, out);
}

const char *derive_rate_prefix(double *rate)
{
    static const char *const prefixes[] = {"", "K", "M", "G"};
    size_t step = 0;
    for (; step + 1 < ARRAY_LEN(prefixes) && *rate >= 1000; step++)
        *rate /= 1000;
    return prefixes[step];
}
