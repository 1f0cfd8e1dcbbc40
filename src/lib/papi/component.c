#include "lib/papi/component.h"

#include <sys/utsname.h>

#include "lib/papi/counters.h"
#include "lib/papi/options.h"
#include "lib/papi/overflow.h"
#include "lib/papi/presets.h"

enum {
    MOST_COUNTERS = 64
};

static PAPI_component_info_t components[COMPONENTS] = {
    {.name = "perf_event",
     .short_name = "perf",
     .description = "Linux perf events, counted by tally " TALLY_VERSION,
     .version = TALLY_VERSION,
     .CmpIdx = COMPONENT_EVENTS,
     .num_mpx_cntrs = LIMIT_PAPI_EVENTS,
     .default_domain = PAPI_DOM_USER,
     .available_domains = DOMAINS,
     .default_granularity = PAPI_GRN_THR,
     .available_granularities = GRANULARITIES,
     .hardware_intr = 1,
     .posix1b_timers = 1,
     .kernel_multiplex = 1,
     .fast_real_timer = 1,
     .attach = 1,
     .attach_must_ptrace =
         1, /* the right to is enough, but programs stop their target only if set */
     .cntr_umasks = 1,
     .cpu = 1,
     .inherit = 1},
    {.name = "sysdetect",
     .short_name = "sysdetect",
     .description = "The CPU's topology and caches",
     .version = TALLY_VERSION,
     .initialized = 1,
     .CmpIdx = COMPONENT_DEVICES},
};

int component_check(int component)
{
    return component >= 0 && component < COMPONENTS ? PAPI_OK : fail(PAPI_ENOCMP);
}

int component_check_events(void)
{
    const PAPI_component_info_t *info = &components[COMPONENT_EVENTS];
    return info->disabled ? fail_because(PAPI_ECMP_DISABLED, "%s", info->disabled_reason) : PAPI_OK;
}

int component_domains(void)
{
    struct papi_native *faults;
    TRY(native_add("perf::PAGE-FAULTS:k", &faults));
    int rc = native_try(faults);
    return failure_is_shortage(rc) ? rc : rc < 0 ? DOMAINS & ~PAPI_DOM_KERNEL : DOMAINS;
}

static bool reads_in_user_space(struct papi_counters *counters)
{
    const event_page *page = counters->fast.usable ? counters->fast.slots->page : NULL;
    return page && papi_counters_switch(counters, true) == PAPI_OK && user_read_possible(page);
}

/* Counts the hardware counters that a set can have: cycles, and as many instructions as fit. */
static int count_counters(PAPI_component_info_t *info)
{
    static bool counted;
    struct papi_request requests[MOST_COUNTERS] = {0};
    struct papi_scope scope = {.domain = PAPI_DOM_USER, .cpu = -1};
    for (int count = 1; !counted && count <= MOST_COUNTERS; count++) {
        struct papi_native *native;
        TRY(native_add(count == 1 ? "perf::CYCLES" : "perf::INSTRUCTIONS", &native));
        requests[count - 1].native = native;
        GUARD(papi_counters_close) struct papi_counters *counters = NULL;
        int rc = papi_counters_open(requests, (size_t)count, &scope, &counters);
        if (failure_is_shortage(rc))
            return rc;
        if (rc < 0)
            break;
        info->num_cntrs = count;
        if (count == 1)
            info->fast_counter_read = reads_in_user_space(counters);
    }
    counted = true;
    return info->num_cntrs;
}

static int describe_events(PAPI_component_info_t *info)
{
    int first = 0;
    struct tables *tables = NULL;
    TRY(count_counters(info));
    int domains = component_domains();
    TRY(domains);
    info->available_domains = domains;
    TRY(natives_list(&first, &info->num_native_events));
    TRY(natives_tables(&tables));
    const string_vec *pmus = pmu_names(tables->pmus);
    for (size_t i = 0; i < pmus->len && i < PAPI_PMU_MAX - 1; i++)
        info->pmu_names[i] = (char *)pmus->items[i];
    info->num_preset_events = 0;
    for (int code = PAPI_PRESET_MASK; preset_name(code); code++) {
        const struct papi_definition *definition;
        int verdict = preset_define(code, &definition);
        if (failure_is_shortage(verdict))
            return verdict;
        info->num_preset_events += verdict == PAPI_OK;
    }
    /* With no event at all, the reason is that of one that needs no privilege and no PMU. */
    struct papi_native *clock;
    TRY(native_add("perf::TASK-CLOCK", &clock));
    if (native_try(clock) < 0) {
        info->disabled = clock->verdict;
        COPY_TEXT(info->disabled_reason, failure_reason());
    }
    struct utsname system;
    if (uname(&system) == 0)
        COPY_TEXT(info->kernel_version, system.release);
    info->hardware_intr_sig = OVERFLOW_SIGNAL;
    info->initialized = 1;
    return PAPI_OK;
}

const PAPI_component_info_t *PAPI_get_component_info(int component)
{
    if (component_check(component) < 0)
        return NULL;
    LOCKED;
    PAPI_component_info_t *info = &components[component];
    if (PAPI_is_initialized() && !info->initialized && !info->disabled && describe_events(info) < 0)
        return NULL;
    if (component == COMPONENT_EVENTS) {
        info->default_domain = options_defaults()->domain;
        info->default_granularity = options_defaults()->granularity;
    }
    return info;
}

int PAPI_num_components(void)
{
    return COMPONENTS;
}

int PAPI_get_component_index(const char *name)
{
    array_each(info, components)
        if (name && streq(name, info->name))
            return info->CmpIdx;
    return fail(PAPI_ENOCMP);
}

int PAPI_disable_component(int component)
{
    if (PAPI_is_initialized())
        return fail_because(PAPI_ENOINIT, "a component is disabled before PAPI_library_init");
    TRY(component_check(component));
    LOCKED;
    components[component].disabled = PAPI_ECMP_DISABLED;
    COPY_TEXT(components[component].disabled_reason, "Disabled by PAPI_disable_component()");
    return PAPI_OK;
}

int PAPI_disable_component_by_name(const char *name)
{
    return PAPI_disable_component(PAPI_get_component_index(name));
}

int PAPI_num_cmp_hwctrs(int component)
{
    TRY(component_check(component));
    LOCKED;
    PAPI_component_info_t *info = &components[component];
    return component == COMPONENT_EVENTS && !info->disabled ? count_counters(info) : 0;
}

int PAPI_num_hwctrs(void)
{
    return PAPI_num_cmp_hwctrs(COMPONENT_EVENTS);
}
