#include "lib/papi/options.h"

#include <sys/time.h>

#include "lib/papi/component.h"
#include "lib/papi/event_set.h"
#include "lib/papi/hardware.h"

#define FIRST_DEFAULTS                        \
    {                                         \
        PAPI_DOM_USER, PAPI_GRN_THR,          \
        {                                     \
            ITIMER_PROF, SIGPROF, 1000 * 1000 \
        }                                     \
    }

static struct papi_defaults defaults = FIRST_DEFAULTS;

const struct papi_defaults *options_defaults(void)
{
    return &defaults;
}

void options_reset(void)
{
    defaults = (struct papi_defaults)FIRST_DEFAULTS;
}

/* As in PAPI, PAPI_DOM_ALL stands for the domains that are available. */
static int choose_domain(int asked, int code_if_invalid, int *domain)
{
    if (asked & ~PAPI_DOM_ALL || !(asked & DOMAINS))
        return fail_because(code_if_invalid,
                            "the domain must include the user, kernel or supervisor");
    int chosen = asked == PAPI_DOM_ALL ? component_domains() : asked;
    TRY(chosen);
    *domain = chosen;
    return PAPI_OK;
}

static int check_granularity(int granularity)
{
    return granularity == PAPI_GRN_THR || granularity == PAPI_GRN_SYS
               ? PAPI_OK
               : fail_because(PAPI_EINVAL, "the granularity must be PAPI_GRN_THR or PAPI_GRN_SYS");
}

static int change_scope(struct papi_event_set *set, int option, const PAPI_option_t *value)
{
    struct papi_scope *scope = &set->scope;
    switch (option) {
    case PAPI_DOMAIN:
        return choose_domain(value->domain.domain, PAPI_EINVAL_DOM, &scope->domain);
    case PAPI_GRANUL:
        set->granularity = value->granularity.granularity;
        return check_granularity(set->granularity);
    case PAPI_INHERIT:
        scope->inherit = value->inherit.inherit != PAPI_INHERIT_NONE;
        return PAPI_OK;
    case PAPI_MULTIPLEX:
        if (scope->multiplexed)
            return fail_because(PAPI_EINVAL, "the set is multiplexed already");
        /* The flag only chooses who takes turns, and the kernel does so for either. */
        scope->multiplexed = true;
        return value->multiplex.flags & ~PAPI_MULTIPLEX_FORCE_SW ? fail(PAPI_EINVAL) : PAPI_OK;
    case PAPI_ATTACH:
        if (scope->tid || scope->cpu >= 0 || !value->attach.tid || value->attach.tid > INT_MAX)
            return fail(PAPI_EINVAL);
        scope->tid = (pid_t)value->attach.tid;
        return PAPI_OK;
    case PAPI_DETACH:
        if (!scope->tid)
            return fail_because(PAPI_EINVAL, "the set is not attached");
        scope->tid = 0;
        return PAPI_OK;
    default:
        if (scope->tid || scope->inherit || value->cpu.cpu_num >= LIMIT_CPUS)
            return fail(PAPI_EINVAL);
        scope->cpu = (int)value->cpu.cpu_num;
        return PAPI_OK;
    }
}

static int set_scope(int handle, int option, const PAPI_option_t *value)
{
    struct papi_event_set *set;
    TRY(event_set_find_stopped(handle, &set));
    TRY(event_set_check_component(set));
    struct papi_scope scope = set->scope;
    int granularity = set->granularity;
    int rc = change_scope(set, option, value) ?: event_set_open(set);
    if (rc < 0) {
        set->scope = scope;
        set->granularity = granularity;
    }
    return rc;
}

static int set_itimer(PAPI_itimer_option_t itimer)
{
    if (itimer.itimer_num < ITIMER_REAL || itimer.itimer_num > ITIMER_PROF || itimer.ns < 0)
        return fail(PAPI_EINVAL);
    itimer.ns = itimer.ns ?: defaults.itimer.ns;
    defaults.itimer = itimer;
    return PAPI_OK;
}

int PAPI_set_opt(int option, PAPI_option_t *value)
{
    if (option != PAPI_DEBUG)
        TRY(library_check());
    if (!value)
        return fail(PAPI_EINVAL);
    LOCKED;
    switch (option) {
    case PAPI_DOMAIN:
        return set_scope(value->domain.eventset, option, value);
    case PAPI_GRANUL:
        return set_scope(value->granularity.eventset, option, value);
    case PAPI_INHERIT:
        return set_scope(value->inherit.eventset, option, value);
    case PAPI_MULTIPLEX:
        return set_scope(value->multiplex.eventset, option, value);
    case PAPI_ATTACH:
    case PAPI_DETACH:
        return set_scope(value->attach.eventset, option, value);
    case PAPI_CPU_ATTACH:
        return set_scope(value->cpu.eventset, option, value);
    case PAPI_DEFDOM:
        return PAPI_set_domain(value->defdomain.domain);
    case PAPI_DEFGRN:
        return PAPI_set_granularity(value->defgranularity.granularity);
    case PAPI_DEBUG:
        TRY(PAPI_set_debug(value->debug.level));
        defaults.debug = value->debug;
        return PAPI_OK;
    case PAPI_DEF_ITIMER:
        return set_itimer(value->itimer);
    case PAPI_DEF_ITIMER_NS:
        return set_itimer((PAPI_itimer_option_t){defaults.itimer.itimer_num,
                                                 defaults.itimer.itimer_sig, value->itimer.ns});
    case PAPI_DEF_MPX_NS:
        return fail_because(PAPI_ENOSUPP, "the PMU's perf_event_mux_interval_ms in sysfs sets it");
    case PAPI_DATA_ADDRESS:
    case PAPI_INSTR_ADDRESS:
    case PAPI_USER_EVENTS_FILE:
        return fail(PAPI_ENOSUPP);
    default:
        return fail(PAPI_EINVAL);
    }
}

static int get_scope(int handle, int option, PAPI_option_t *value)
{
    struct papi_event_set *set;
    TRY(event_set_find(handle, &set));
    switch (option) {
    case PAPI_DOMAIN:
        value->domain.domain = set->component < 0 ? defaults.domain : set->scope.domain;
        return PAPI_OK;
    case PAPI_GRANUL:
        value->granularity.granularity =
            set->component < 0 ? defaults.granularity : set->granularity;
        return PAPI_OK;
    case PAPI_INHERIT:
        value->inherit.inherit = set->scope.inherit;
        return PAPI_OK;
    case PAPI_MULTIPLEX:
        value->multiplex = (PAPI_multiplex_option_t){handle};
        return set->scope.multiplexed;
    case PAPI_CPU_ATTACH:
        value->cpu.cpu_num = set->scope.cpu < 0 ? 0 : (unsigned)set->scope.cpu;
        return set->scope.cpu >= 0;
    default:
        value->attach.tid = (unsigned long)set->scope.tid;
        return (set->scope.tid != 0) == (option == PAPI_ATTACH);
    }
}

/* The options whose answer goes into the union. */
static int get_value(int option, PAPI_option_t *value, int component)
{
    switch (option) {
    case PAPI_DOMAIN:
        return get_scope(value->domain.eventset, option, value);
    case PAPI_GRANUL:
        return get_scope(value->granularity.eventset, option, value);
    case PAPI_INHERIT:
        return get_scope(value->inherit.eventset, option, value);
    case PAPI_MULTIPLEX:
        return get_scope(value->multiplex.eventset, option, value);
    case PAPI_ATTACH:
    case PAPI_DETACH:
        return get_scope(value->attach.eventset, option, value);
    case PAPI_CPU_ATTACH:
        return get_scope(value->cpu.eventset, option, value);
    case PAPI_DEBUG:
        value->debug = defaults.debug;
        return PAPI_OK;
    case PAPI_DEF_ITIMER:
    case PAPI_DEF_ITIMER_NS:
        value->itimer = defaults.itimer;
        return PAPI_OK;
    case PAPI_PRELOAD:
        value->preload = (PAPI_preload_info_t){"LD_PRELOAD", ' ', "LD_LIBRARY_PATH", ':'};
        return PAPI_OK;
    case PAPI_HWINFO:
        value->hw_info = (PAPI_hw_info_t *)PAPI_get_hardware_info();
        return value->hw_info ? PAPI_OK : PAPI_ESYS;
    case PAPI_EXEINFO:
        value->exe_info = (PAPI_exe_info_t *)PAPI_get_executable_info();
        return value->exe_info ? PAPI_OK : PAPI_ESYS;
    case PAPI_SHLIBINFO:
        value->shlib_info = (PAPI_shlib_info_t *)PAPI_get_shared_lib_info();
        return value->shlib_info ? PAPI_OK : PAPI_ESYS;
    case PAPI_COMPONENTINFO:
        value->cmp_info = (PAPI_component_info_t *)PAPI_get_component_info(component);
        return value->cmp_info ? PAPI_OK : PAPI_ESYS;
    case PAPI_DEF_MPX_NS:
        return fail(PAPI_ENOSUPP);
    default:
        return fail(PAPI_EINVAL);
    }
}

int PAPI_get_cmp_opt(int option, PAPI_option_t *value, int component)
{
    TRY(component_check(component));
    LOCKED;
    switch (option) {
    case PAPI_LIB_VERSION:
        return PAPI_VERSION;
    case PAPI_DEFDOM:
        return defaults.domain;
    case PAPI_DEFGRN:
        return defaults.granularity;
    case PAPI_MAX_HWCTRS:
        return PAPI_num_cmp_hwctrs(component);
    case PAPI_MAX_MPX_CTRS:
        return component == COMPONENT_EVENTS ? LIMIT_PAPI_EVENTS : 0;
    case PAPI_CLOCKRATE:
        return hardware_mhz() ?: fail(PAPI_ENOSUPP);
    case PAPI_MAX_CPUS: {
        const PAPI_hw_info_t *hardware = PAPI_get_hardware_info();
        return hardware ? hardware->ncpu : PAPI_ESYS;
    }
    default:
        return value ? get_value(option, value, component) : fail(PAPI_EINVAL);
    }
}

int PAPI_get_opt(int option, PAPI_option_t *value)
{
    return PAPI_get_cmp_opt(option, value, COMPONENT_EVENTS);
}

int PAPI_set_cmp_domain(int domain, int component)
{
    TRY(component_check(component));
    LOCKED;
    return component == COMPONENT_EVENTS ? choose_domain(domain, PAPI_EINVAL, &defaults.domain)
                                         : fail(PAPI_ECMP);
}

int PAPI_set_domain(int domain)
{
    return PAPI_set_cmp_domain(domain, COMPONENT_EVENTS);
}

int PAPI_set_cmp_granularity(int granularity, int component)
{
    TRY(component_check(component));
    TRY(component == COMPONENT_EVENTS ? check_granularity(granularity) : fail(PAPI_ECMP));
    LOCKED;
    defaults.granularity = granularity;
    return PAPI_OK;
}

int PAPI_set_granularity(int granularity)
{
    return PAPI_set_cmp_granularity(granularity, COMPONENT_EVENTS);
}

/* As in a release build of PAPI, a failed call only returns its code, at any level. */
int PAPI_set_debug(int level)
{
    if (level < PAPI_QUIET || level > PAPI_VERB_ESTOP)
        return fail(PAPI_EINVAL);
    LOCKED;
    defaults.debug.level = level;
    return PAPI_OK;
}

int PAPI_multiplex_init(void)
{
    return library_check();
}

int PAPI_set_multiplex(int handle)
{
    return PAPI_set_opt(PAPI_MULTIPLEX, &(PAPI_option_t){.multiplex = {handle}});
}

int PAPI_get_multiplex(int handle)
{
    return PAPI_get_opt(PAPI_MULTIPLEX, &(PAPI_option_t){.multiplex = {handle}});
}

int PAPI_attach(int handle, unsigned long tid)
{
    return PAPI_set_opt(PAPI_ATTACH, &(PAPI_option_t){.attach = {handle, tid}});
}

int PAPI_detach(int handle)
{
    return PAPI_set_opt(PAPI_DETACH, &(PAPI_option_t){.attach = {handle}});
}
