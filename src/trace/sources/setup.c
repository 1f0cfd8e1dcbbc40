#include "trace/sources/setup.h"

#include <inttypes.h>

#include "base/bounds.h"
#include "lib/counter/diagnose.h"
#include "lib/counter/rate.h"
#include "stacks/native/arch.h"
#include "sys/bpf.h"
#include "trace/sources/python_target.h"
#include "trace/sources/source.h"

enum {
    DEFAULT_STACK_BYTES = 32768,
    RING_MS = 100, /* how long a ring should last unread */
    SMALLEST_RING = 512 << 10,
    ROOMY_RING = 1 << 20,
    LARGEST_RING = 8 << 20,
    ALL_RINGS = 16 << 20,
    BUSY_FREQUENCY = 10000, /* assumed where the rate depends on the workload */
};

void setup_init(struct setup *setup)
{
    *setup = (struct setup){.sideband = NO_SERIES, .switches = NO_SERIES, .waiting = NO_EVENT};
    selection_init(&setup->selection);
}

void setup_fini(struct setup *setup)
{
    vec_fini(&setup->events);
    selection_fini(&setup->selection);
}

/* A virtual PMU may count and yet be unable to interrupt, which only a trial shows. */
static int try_cycles(void)
{
    union perf_attr attr = perf_dummy();
    attr.f.type = PERF_TYPE_HARDWARE;
    attr.f.config = PERF_COUNT_HW_CPU_CYCLES;
    attr.f.sample_period = UINT32_MAX >> 1;
    attr.f.disabled = 1;
    attr.f.exclude_guest = 1; /* a PMU that KVM lends to its guests accepts nothing else */
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    return fd < 0 ? fd : 0;
}

static bool lacks_cycles(int trial)
{
    return trial == -ENOENT || trial == -EOPNOTSUPP || trial == -ENODEV;
}

static void note_clock(int trial, struct notes *notes)
{
    notes_add(notes, "sampling the CPU clock, not cycles: %s",
              trial == -ENOENT ? diagnose_no_core_pmu(&notes->arena).reason
                               : "this PMU cannot interrupt");
}

static const char *default_event(struct notes *notes)
{
    int trial = try_cycles();
    /* The clock will be refused too, and for the true cause; cycles might blame a missing PMU. */
    if (trial == -EACCES || trial == -EPERM || trial == -ENOSYS)
        return "cpu-clock";
    if (!lacks_cycles(trial))
        return "cycles";
    note_clock(trial, notes);
    return "cpu-clock";
}

static bool perf_is_refused(void)
{
    union perf_attr attr = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    return fd == -EACCES || fd == -EPERM || fd == -ENOSYS || fd == -ENODEV;
}

static int choose_events(struct setup *setup, struct notes *notes, struct tally_error *err)
{
    struct selection *selection = &setup->selection;
    if (setup->frequency && setup->period)
        return error_set_hint(err, EINVAL, "both set the rate, so give one",
                              "-F and -c cannot be combined");
    TRY(hardware_choose_events(setup, err));
    bool has_events = false;
    bool may_have_cycles = false;
    vec_each(option, &selection->event_options) {
        has_events |= option->kind == EVENT_LIST;
        may_have_cycles |= option->kind == EVENT_LIST && strcasestr(option->text, "cyc");
    }
    if (setup->wall && has_events)
        return error_set_hint(err, EINVAL, "drop -e",
                              "--wall measures time, with events of its own");
    setup->perf_is_refused = setup->sampler == SAMPLER_AUTO && perf_is_refused();
    bool has_only_time = setup->alloc || setup->sampler == SAMPLER_PAUSE || setup->perf_is_refused;
    setup->may_pause_python = setup->sampler == SAMPLER_AUTO && setup->stacks == STACKS_UNWOUND &&
                              !has_only_time && !has_events && !setup->wall &&
                              !hardware_flag(setup) && !selection->user;
    int will_pause = 0;
    if (setup->may_pause_python && !bpf_has_capabilities()) {
        will_pause = target_is_python(selection);
        TRY(error_if_shortage(err, will_pause));
        setup->may_pause_python = will_pause > 0;
    }
    const char *events = has_events                       ? NULL
                         : setup->wall                    ? "cpu-clock,context-switches"
                         : has_only_time || will_pause    ? "cpu-clock"
                         : hardware_wants_branches(setup) ? "cycles"
                                                          : default_event(notes);
    if (events &&
        vec_push(&selection->event_options, (struct event_option){EVENT_LIST, events}) < 0)
        return error_oom(err);
    setup->sideband_event.text = "dummy/name=sideband/u";
    TRY(selection_add_extra(selection, &setup->sideband_event, err));
    if (setup->wall && !setup->without_wakeups && !has_only_time)
        TRY(wakeup_events_add(&setup->wakeups, selection, err));
    int trial = may_have_cycles && !hardware_flag(setup) ? try_cycles() : 0;
    struct run_mode mode = {.sampled = true,
                            .delayed = setup->delay_ms != 0,
                            .controlled = setup->control != NULL,
                            .lacks_cycles = lacks_cycles(trial)};
    TRY(selection_prepare(selection, mode, err));
    if (selection->replaced_cycles)
        note_clock(trial, notes);
    wakeup_events_filter(&setup->wakeups, selection);
    return 0;
}

/* One method serves all the events, so a term can choose it only for all that have stacks. */
static int take_stack_terms(struct setup *setup, struct tally_error *err)
{
    bool is_fixed = setup->stacks_chosen && setup->stacks != STACKS_NONE;
    setup->stacks_by_term = setup->stacks == STACKS_NONE;
    vec_each(event, &setup->selection.events.events) {
        const char *name = event->stack.method;
        setup->stack_bytes = max_u64(setup->stack_bytes, event->stack.bytes);
        if (!name || streq(name, "no"))
            continue;
        enum stack_method method = streq(name, "fp")    ? STACKS_BY_FRAME_POINTER
                                   : streq(name, "lbr") ? STACKS_BY_BRANCHES
                                                        : STACKS_UNWOUND;
        if (is_fixed && method != setup->stacks)
            return error_set_hint(err, EINVAL, "give one of dwarf, fp and lbr, or call-graph=no",
                                  "%s: the stacks of all events are taken in the same way",
                                  event->name);
        if (method == STACKS_BY_BRANCHES && !is_fixed)
            return error_set_hint(err, EINVAL, "add --call-graph lbr",
                                  "%s: branch records give stacks to all events or none",
                                  event->name);
        setup->stacks = method;
        is_fixed = true;
    }
    /* As in perf, max-stack alone asks for stacks too. */
    vec_each(event, &setup->selection.events.events)
        if (setup->stacks == STACKS_NONE && event->stack.frames && !event->stack.method)
            setup->stacks = STACKS_BY_FRAME_POINTER;
    return 0;
}

bool setup_wants_stacks(const struct setup *setup, const struct series *series)
{
    const struct stack_terms *terms = &series->event->stack;
    if (terms->method)
        return !streq(terms->method, "no");
    return terms->frames || (setup->stacks != STACKS_NONE && !setup->stacks_by_term);
}

static int set_rate(struct setup *setup, const struct series *series, struct perf_event_attr *attr,
                    struct notes *notes, struct tally_error *err)
{
    const struct resolved_event *event = series->event;
    struct rate rate = {event->period, event->frequency};
    if (!rate.period && !rate.frequency)
        rate = (struct rate){setup->alloc ? 0 : setup->period, setup->frequency};
    bool occasional = series->part->pmu->kind == PMU_SOFTWARE && attr->type != PERF_TYPE_SOFTWARE;
    if (!rate.period && !rate.frequency && occasional)
        rate.period = 1;
    if (rate.frequency == UINT64_MAX) /* -F max */
        rate.frequency = rate_highest_frequency(event);
    uint64_t wanted = rate.period ? 0 : rate.frequency;
    rate.frequency = rate.frequency ?: setup->default_frequency;
    rate = rate_clamp(rate, event, notes);
    if (setup->strict_frequency && wanted > rate.frequency)
        return error_set_hint(err, ERANGE, "lower -F, or drop --strict-freq",
                              "%s cannot be sampled more than %" PRIu64 " times a second",
                              series->name, rate.frequency);
    rate_apply(rate, attr);
    setup->frequency_used = max_u64(setup->frequency_used, rate.frequency);
    return 0;
}

static void set_fields(const struct setup *setup, struct member *member)
{
    struct perf_event_attr *attr = &member->attr.f;
    if (setup->addresses)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    hardware_configure(setup, member);
    attr->exclude_callchain_kernel |= setup->stack_levels == MOD_USER;
    if (setup->stacks != STACKS_NONE)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (member->series == setup->switches) { /* for the argument of the system call */
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = ARCH_SAMPLED_REGISTERS;
    }
    if (setup->stacks != STACKS_UNWOUND)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    /* A precise sample's registers mix its own pc with the interrupt's sp. Only the chain has the
     * interrupt's pc. */
    attr->exclude_callchain_user =
        !attr->precise_ip && !after_prefix(member->part->pmu->name, "ibs_");
    attr->sample_regs_user = ARCH_SAMPLED_REGISTERS;
}

static size_t choose_pages(const struct setup *setup)
{
    const struct plan *plan = &setup->selection.plan;
    size_t cpus = cpuset_count(plan->target.cpus ? plan->target.cpus : &plan->online);
    size_t page = ring_page_size();
    bool steady = setup->frequency_used && !setup->wall;
    uint64_t bytes = (steady ? setup->frequency_used : BUSY_FREQUENCY) * RING_MS / 1000 *
                     (1024 + (setup->stacks == STACKS_UNWOUND ? setup->stack_bytes : 0));
    size_t pages = SMALLEST_RING / page;
    while (pages * page < bytes && pages * page < LARGEST_RING &&
           2 * pages * page * cpus <= ALL_RINGS)
        pages *= 2;
    while (pages > 1 && (pages + ring_small_pages(pages) + 2) * cpus > ring_budget_pages())
        pages /= 2;
    return pages;
}

static void size_rings(struct setup *setup)
{
    setup->stack_chosen = setup->stack_bytes != 0;
    setup->stack_bytes = setup->stack_chosen ? min_u64(setup->stack_bytes, LIMIT_STACK_COPY) & ~7ULL
                                             : DEFAULT_STACK_BYTES;
    setup->pages_chosen = setup->pages != 0;
    if (!setup->pages_chosen)
        setup->pages = choose_pages(setup);
    setup->pages_wanted = setup->pages;
}

uint64_t setup_ring_bytes(const struct setup *setup)
{
    const struct plan *plan = &setup->selection.plan;
    return setup->pages_wanted * ring_page_size() *
           cpuset_count(plan->target.cpus ?: &plan->online);
}

void setup_fit_rings(struct setup *setup, size_t pages)
{
    size_t bytes = pages * ring_page_size();
    setup->pages = pages;
    /* A slow, steady stream can wake the reader late; any other needs most of the ring as slack. */
    bool slow = setup->frequency_used && setup->frequency_used <= DEFAULT_FREQUENCY && !setup->wall;
    /* The kernel stops copying where a stack ends, so a larger copy costs a shallow stack only room
     * in the ring. */
    bool grown = slow && !setup->stack_chosen && bytes >= ROOMY_RING;
    if (!setup->stack_chosen)
        setup->stack_bytes = grown ? LIMIT_STACK_COPY : DEFAULT_STACK_BYTES;
    /* Each sample takes the full stack size in the ring, which must hold several. */
    size_t room = bytes / (setup->stack_chosen ? 2 : 8);
    if (setup->stacks == STACKS_UNWOUND && setup->stack_bytes > room) {
        setup->stack_bytes = room;
        setup->stack_lowered = true;
    }
    size_t wake_at = bytes / (grown && setup->stacks == STACKS_UNWOUND ? 4 : 2);
    vec_each(group, &setup->selection.plan.groups) {
        vec_each(member, &group->members) {
            struct perf_event_attr *attr = &member->attr.f;
            if (!attr->watermark || member->series == setup->sideband)
                continue;
            attr->wakeup_watermark = setup_watermark(setup, slow ? wake_at : bytes / 8);
            if (attr->sample_type & PERF_SAMPLE_STACK_USER)
                attr->sample_stack_user = (uint32_t)setup->stack_bytes;
        }
    }
}

static void configure(struct setup *setup, struct member *member)
{
    const struct plan *plan = &setup->selection.plan;
    struct perf_event_attr *attr = &member->attr.f;
    /* A hidden leader writes nothing, but a group's events must share their clock. */
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    if (plan_series_of(plan, member)->hidden)
        return;
    attr->sample_type |= SOURCE_SAMPLE_TYPE;
    attr->sample_id_all = 1;
    attr->watermark = 1;
    if (member->series == setup->sideband) {
        attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;
        member->attr.words[PERF_FLAGS_WORD] |= PERF_FLAG_BUILD_ID;
        attr->mmap_data = setup->addresses;
        attr->wakeup_watermark = 1;
        return;
    }
    attr->read_format = PERF_READ_LOST;
    if (series_is_wakeup(setup, plan_series_of(plan, member))) {
        wakeup_event_configure(wakeup_event_of(&setup->wakeups, plan_series_of(plan, member)),
                               attr);
        return;
    }
    if (series_fetches(plan_series_of(plan, member))) {
        attr->sample_period = 1;
        attr->sample_type |= PERF_SAMPLE_RAW;
        return;
    }
    /* These need no privilege, unlike the samples at a switch. */
    attr->context_switch =
        setup->wall ? member->series != setup->switches
                    : setup->switch_events && plan_series_of(plan, member)->event->origin == 0;
    attr->inherit_stat = setup->thread_counts && member->series != setup->switches;
    if (attr->type == PERF_TYPE_TRACEPOINT || setup->feeder)
        attr->sample_type |= PERF_SAMPLE_RAW;
    attr->exclude_callchain_kernel |= setup->feeder != NULL;
    set_fields(setup, member);
}

int setup_plan(struct setup *setup, struct notes *notes, struct tally_error *err)
{
    struct plan *plan = &setup->selection.plan;
    TRY(choose_events(setup, notes, err));
    TRY(take_stack_terms(setup, err));
    TRY(plan_online(plan, err));
    for (uint32_t i = 0; i < plan->series.len; i++) {
        const struct series *series = &plan->series.items[i];
        if (series->hidden || series_is_wakeup(setup, series))
            continue;
        if (series->event == setup->sideband_event.event)
            setup->sideband = i;
        else if (setup->wall &&
                 perf_is_software(&series->part->attr, PERF_COUNT_SW_CONTEXT_SWITCHES))
            setup->switches = i;
        else if (series->event->source != SOURCE_PERF || series_is_system_wide(series))
            return error_set_hint(err, EINVAL, "count it with 'tally stat'", "%s cannot be sampled",
                                  series->name);
    }
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            const struct series *series = plan_series_of(plan, member);
            /* A task may map its code on one CPU, and then run it on a chosen one. */
            if (member->series == setup->sideband && group->members.len == 1)
                group->cpus = NULL;
            if (member->series == setup->switches)
                member->attr.f.sample_period = 1;
            else if (!series->hidden && member->series != setup->sideband &&
                     !series_is_wakeup(setup, series) && !series_fetches(series))
                TRY(set_rate(setup, series, &member->attr.f, notes, err));
        }
    }
    TRY(hardware_check_plan(setup, err));
    size_rings(setup);
    vec_each(group, &plan->groups)
        vec_each(member, &group->members)
            configure(setup, member);
    setup_fit_rings(setup, setup->pages);
    return 0;
}

void setup_forget_refusals(struct setup *setup)
{
    struct plan *plan = &setup->selection.plan;
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            if (!member->part)
                continue;
            plan_series_of(plan, member)->absent = (struct absence){0};
            member->attr.f.exclude_kernel = member->part->attr.f.exclude_kernel;
            member->attr.f.exclude_hv = member->part->attr.f.exclude_hv;
        }
    }
}
