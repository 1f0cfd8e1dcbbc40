#include "trace/sources/hardware.h"

#include <inttypes.h>

#include "base/text.h"
#include "lib/counter/diagnose.h"
#include "sys/privilege.h"
#include "trace/sources/setup.h"

enum {
    DEFAULT_LATENCY = 30, /* as in perf mem */
    BRANCH_LEVELS = PERF_SAMPLE_BRANCH_PLM_ALL,
    BRANCH_HW_INDEX = 1 << 17,  /* Linux 5.7 */
    BRANCH_PRIV_SAVE = 1 << 18, /* Linux 6.1 */
    /* These say what to keep of a branch, and select none. */
    BRANCH_DETAILS = PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
                     PERF_SAMPLE_BRANCH_TYPE_SAVE | BRANCH_HW_INDEX | BRANCH_PRIV_SAVE,
    BRANCH_CALLERS = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                     PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES,
};

static const struct {
    const char *name;
    uint64_t bit;
} branch_filters[] = {
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
    {"hw_index", BRANCH_HW_INDEX},
    {"priv", BRANCH_PRIV_SAVE},
};

int hardware_parse_branches(struct hardware_request *request, const char *text,
                            struct tally_error *err)
{
    for (const char *at = text;; at++) {
        size_t len = strcspn(at, ",");
        uint64_t bit = 0;
        array_each(filter, branch_filters)
            if (strlen(filter->name) == len && strncasecmp(at, filter->name, len) == 0)
                bit = filter->bit;
        if (!bit)
            return error_set_hint(err, EINVAL,
                                  "the usual ones are any, any_call, any_ret, ind_call, cond, u "
                                  "and k; tally-record(1) has all",
                                  "unknown branch filter '%.*s'", (int)min_u64(len, 100), at);
        request->branches |= bit;
        at += len;
        if (!*at)
            return 0;
    }
}

static const char *branch_flag(const struct setup *setup)
{
    if (setup->stacks == STACKS_BY_BRANCHES)
        return "--call-graph lbr";
    if (setup->hardware.branches == PERF_SAMPLE_BRANCH_ANY)
        return "-b";
    return setup->hardware.branches ? "-j" : NULL;
}

bool hardware_wants_branches(const struct setup *setup)
{
    return branch_flag(setup) != NULL;
}

const char *hardware_flag(const struct setup *setup)
{
    const struct hardware_request *request = &setup->hardware;
    if (request->accesses)
        return "--mem";
    if (request->phys_addresses)
        return "--phys-data";
    return request->weights ? "-W" : branch_flag(setup);
}

/* From Sapphire Rapids on, a load tells its source only behind an auxiliary event. */
static void add_intel_events(struct pmu_table *pmus, const struct hardware_request *request,
                             const char *pmu, struct buf *list)
{
    if (request->accesses & ACCESS_LOADS && pmu_has_file(pmus, pmu, "events", "mem-loads")) {
        bool has_leader = pmu_has_file(pmus, pmu, "events", "mem-loads-aux");
        buf_puts(list, list->len ? "," : "");
        if (has_leader)
            buf_printf(list, "{%s/mem-loads-aux/,", pmu);
        buf_printf(list, "%s/mem-loads,ldlat=%" PRIu64 "/P%s", pmu,
                   request->least_latency ?: DEFAULT_LATENCY, has_leader ? "}" : "");
    }
    if (request->accesses & ACCESS_STORES && pmu_has_file(pmus, pmu, "events", "mem-stores"))
        buf_printf(list, "%s%s/mem-stores/P", list->len ? "," : "", pmu);
}

static int list_access_events(struct setup *setup, struct buf *list, struct tally_error *err)
{
    const struct hardware_request *request = &setup->hardware;
    struct pmu_table *pmus = &setup->selection.events.pmus;
    const pmu_vec *cores;
    TRY(pmu_cores(pmus, &cores, err));
    vec_each(core, cores)
        add_intel_events(pmus, request, (*core)->name, list);
    bool has_ibs = !list->len && pmu_table_has(pmus, "ibs_op");
    TRY(pmu_table_check(pmus, err));
    if (has_ibs && (request->accesses != (ACCESS_LOADS | ACCESS_STORES) || request->least_latency))
        return error_set_hint(err, EOPNOTSUPP, "give --mem alone; 'report --sort op' parts them",
                              "AMD's IBS picks operations of any kind and latency, so --mem-type "
                              "and --ldlat cannot work");
    if (has_ibs)
        buf_puts(list, "ibs_op//");
    if (list->len || list->failed)
        return 0;
    return error_set_hint(err, EOPNOTSUPP, "'-d -e page-faults' gives data addresses anywhere",
                          "--mem needs Intel's PEBS or AMD's IBS: %s",
                          cores->items[0]->absent ? diagnose_no_core_pmu(pmus->arena).reason
                                                  : "this PMU offers no event for such accesses");
}

int hardware_choose_events(struct setup *setup, struct tally_error *err)
{
    struct hardware_request *request = &setup->hardware;
    struct selection *selection = &setup->selection;
    if (setup->wall && hardware_flag(setup))
        return error_set_hint(err, EINVAL, "make two recordings",
                              "--wall samples a clock, and cannot be combined with %s",
                              hardware_flag(setup));
    if (request->branches && setup->stacks == STACKS_BY_BRANCHES)
        return error_set_hint(err, EINVAL, "drop --call-graph; the default stacks need no branches",
                              "-b and -j cannot be combined with --call-graph lbr, since the CPU "
                              "has one buffer for both");
    if (request->least_latency && !(request->accesses & ACCESS_LOADS))
        return error_set_hint(err, EINVAL, "add --mem", "--ldlat is for sampling loads");
    if (request->branches && !(request->branches & ~(uint64_t)(BRANCH_LEVELS | BRANCH_DETAILS)))
        request->branches |= PERF_SAMPLE_BRANCH_ANY;
    if (!request->accesses)
        return 0;
    setup->addresses = setup->cpus = request->weights = true;
    GUARD(buf_fini) struct buf list = {0};
    TRY(list_access_events(setup, &list, err));
    struct arena *arena = &selection->events.arena;
    struct event_option events = {EVENT_LIST, arena_strdup(arena, buf_text(&list))};
    if (list.failed || arena->failed || vec_push(&selection->event_options, events) < 0)
        return error_oom(err);
    /* First, since -G applies to the events before it. */
    struct event_option *options = selection->event_options.items;
    memmove(options + 1, options, (selection->event_options.len - 1) * sizeof *options);
    options[0] = events;
    return 0;
}

static bool is_on_core(const struct event_part *part)
{
    return part && part->pmu->kind == PMU_CORE;
}

static int read_depth(struct setup *setup, const struct pmu *pmu, struct tally_error *err)
{
    struct path path;
    GUARD(buf_fini) struct buf text = {0};
    TRY(error_if_shortage(
        err, file_read_all(AT_FDCWD, pmu_path(&path, pmu->name, "caps", "branches"), &text)));
    setup->hardware.branch_depth = strtoul(buf_text(&text), NULL, 10);
    return 0;
}

int hardware_check_plan(struct setup *setup, struct tally_error *err)
{
    struct plan *plan = &setup->selection.plan;
    if (!branch_flag(setup))
        return 0;
    const struct series *on_core = NULL, *other = NULL;
    for (uint32_t i = 0; i < plan->series.len; i++) {
        const struct series *series = &plan->series.items[i];
        if (!series->hidden && i != setup->sideband)
            *(is_on_core(series->part) ? &on_core : &other) = series;
    }
    if (other && (!on_core || setup->stacks == STACKS_BY_BRANCHES))
        return error_set_hint(err, EOPNOTSUPP, "sample an event such as cycles",
                              "%s needs an event of the CPU's own counters, and %s is none",
                              branch_flag(setup), other->name);
    return on_core ? read_depth(setup, on_core->part->pmu, err) : 0;
}

void hardware_configure(const struct setup *setup, struct member *member)
{
    const struct hardware_request *request = &setup->hardware;
    struct perf_event_attr *attr = &member->attr.f;
    /* Not WEIGHT_STRUCT, which Linux 5.4 lacks. Both hold the latency of the access. */
    attr->sample_type |= (request->weights ? PERF_SAMPLE_WEIGHT : 0) |
                         (request->phys_addresses ? PERF_SAMPLE_PHYS_ADDR : 0);
    if (!branch_flag(setup) || !is_on_core(member->part))
        return;
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = request->branches ?: BRANCH_CALLERS;
}

/* Both would tell of the kernel, so they need the same right as sampling it. */
static int explain_denial(const struct hardware_request *request, struct tally_error *err)
{
    if (!request->phys_addresses &&
        !(request->branches & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV)))
        return 0;
    int64_t paranoid = 0;
    TRY(error_if_shortage(err, sysctl_read("perf_event_paranoid", &paranoid)));
    if (paranoid != 2)
        return 0;
    return error_set_hint(
        err, EACCES, "drop it, run as root, or: sudo sysctl kernel.perf_event_paranoid=1",
        "%s needs the right to sample the kernel, and kernel.perf_event_paranoid is 2",
        request->phys_addresses ? "--phys-data" : "-j with k or hv");
}

int hardware_explain_refusal(const struct setup *setup, const struct series *series,
                             struct tally_error *err)
{
    if (series->absent.state == TALLY_NOT_PERMITTED)
        return explain_denial(&setup->hardware, err);
    if (!is_on_core(series->part) || series->absent.state != TALLY_NOT_SUPPORTED)
        return 0;
    if (series->part->pmu->absent && branch_flag(setup))
        return error_set(err, EOPNOTSUPP, "%s needs the CPU's branch records: %s",
                         branch_flag(setup), series->absent.reason);
    if (branch_flag(setup) && !setup->hardware.branch_depth)
        return error_set_hint(err, EOPNOTSUPP, "drop it; most virtual machines hide them",
                              "%s needs the CPU's branch records, and the PMU %s shows none",
                              branch_flag(setup), series->part->pmu->name);
    if (branch_flag(setup))
        return error_set_hint(err, EOPNOTSUPP,
                              setup->stacks == STACKS_BY_BRANCHES
                                  ? "only Intel's CPUs keep a call stack; drop --call-graph"
                                  : "try it with cycles, and with no filter but u",
                              "%s cannot be sampled with %s: %s", series->name, branch_flag(setup),
                              series->absent.reason);
    if (setup->addresses && !setup->hardware.accesses && strstr(series->name, "mem-loads"))
        return error_set_hint(err, EOPNOTSUPP, "--mem chooses the events that this CPU needs",
                              "%s: %s", series->name, series->absent.reason);
    return 0;
}
