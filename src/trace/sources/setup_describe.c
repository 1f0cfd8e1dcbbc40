/* Once a setup's events are open: how the file describes them, and why any was refused. */
#include "lib/api/handle.h"
#include "trace/sources/setup.h"

/* The attr of the records as they are written: plain call chains, and no copy of the stack. */
static struct file_event describe(const struct setup *setup, const struct series *series,
                                  const struct member *member, uint64_t common)
{
    struct file_event event = {member->attr, series->name};
    struct perf_event_attr *attr = &event.attr.f;
    bool has_format = attr->type == PERF_TYPE_TRACEPOINT && !series->part->probe &&
                      strchr(series->event->term, ':');
    if (has_format) {
        event.tracepoint = series->event->term;
    } else if (attr->type ==
               PERF_TYPE_TRACEPOINT) { /* perf refuses a tracepoint that has no format */
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_DUMMY;
    }
    if (series->part->probe)
        attr->config1 = attr->config2 = 0;
    uint64_t kept = PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;
    if (setup->stacks == STACKS_BY_BRANCHES) /* they have become the chain */
        attr->branch_sample_type = 0;
    else
        kept |= PERF_SAMPLE_BRANCH_STACK;
    kept |= setup->feeder ? PERF_SAMPLE_RAW : 0;
    attr->sample_type = common | (attr->sample_type & kept) | (has_format ? PERF_SAMPLE_RAW : 0);
    if (!setup_wants_stacks(setup, series))
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = (uint16_t)(series->event->stack.frames ?: setup->max_stack);
    attr->mmap_data = setup->addresses && setup->events.len == 0;
    attr->read_format = PERF_FORMAT_ID;
    attr->sample_regs_user = attr->sample_stack_user = attr->wakeup_watermark = 0;
    attr->watermark = 0;
    attr->exclude_callchain_user = setup->stack_levels == MOD_KERNEL;
    attr->context_switch = setup->switch_events && setup->events.len == 0;
    attr->inherit = setup->selection.plan.target.inherit;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = setup->events.len == 0;
    attr->sample_type |= series_fetches(series) ? PERF_SAMPLE_RAW : 0;
    event.group = (uint32_t)(series->event->group + 1);
    event.role = setup->wall && !series_fetches(series) ? ROLE_ON_CPU : ROLE_PLAIN;
    return event;
}

static int add_off_cpu_events(struct setup *setup)
{
    struct file_event event = setup->events.items[0];
    struct perf_event_attr *attr = &event.attr.f;
    attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->freq = 0;
    attr->mmap_data = attr->context_switch = attr->inherit_stat = 0;
    attr->sample_period = 1;
    setup->waiting = (uint32_t)setup->events.len;
    TRY(vec_push(
        &setup->events,
        (struct file_event){event.attr, setup->waiting_name ?: "off-cpu-waiting", ROLE_WAITING}));
    vec_last(&setup->events)->attr.f.sample_type |= PERF_SAMPLE_RAW;
    return vec_push(&setup->events,
                    (struct file_event){event.attr, "off-cpu-preempted", ROLE_PREEMPTED});
}

static void note_caveats(const struct series *series, struct notes *notes)
{
    notes_add_caveats(notes, series,
                      CAVEAT_NO_EXCLUDE | CAVEAT_SOME_CORES | CAVEAT_HOST_ONLY |
                          CAVEAT_LESS_PRECISE);
    if ((series->modifiers.flags & MOD_MOST_PRECISE) && series->part->pmu->kind != PMU_CORE)
        notes_add(notes,
                  "%s: the modifier P is ignored; only a core's counters differ in precision",
                  series->name);
}

int setup_describe(struct setup *setup, struct notes *notes, struct tally_error *err)
{
    struct plan *plan = &setup->selection.plan;
    for (uint32_t i = 0; i < plan->series.len; i++) {
        struct series *series = &plan->series.items[i];
        if (series_is_wakeup(setup, series))
            continue;
        if (series->absent.reason && i != setup->switches && !series->hidden)
            return hardware_explain_refusal(setup, series, err)
                       ?: handle_refusal(series, &series->absent, err);
        if (!series->hidden && !series->absent.reason)
            note_caveats(series, notes);
        if (series->absent.reason && i == setup->switches)
            notes_add(notes, "time off the CPU is given for each thread, but %s: %s",
                      setup->stacks == STACKS_UNWOUND ? "without its stacks, except in long waits"
                                                      : "without its stacks",
                      absence_text(&series->absent, &plan->arena));
    }
    setup->has_wakeups = wakeup_events_work(&setup->wakeups, plan);
    setup->events.len = 0;
    setup->event_of_series = arena_new(&plan->arena, uint32_t, plan->series.len);
    if (!setup->event_of_series)
        return error_oom(err);
    memset(setup->event_of_series, 0xff, plan->series.len * sizeof(uint32_t));

    bool several = plan->events->events.len > 2 || plan->series.len > 2;
    bool cpus = setup->cpus || plan->target.kind == TARGET_CPUS ||
                (plan->events->tracefs >= 0 && !setup->wall);
    uint64_t common =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
        (several ? PERF_SAMPLE_IDENTIFIER : 0) | (setup->addresses ? PERF_SAMPLE_ADDR : 0) |
        (setup->stacks != STACKS_NONE ? PERF_SAMPLE_CALLCHAIN : 0) | (cpus ? PERF_SAMPLE_CPU : 0);
    vec_each(group, &plan->groups) {
        vec_each(member, &group->members) {
            const struct series *series = plan_series_of(plan, member);
            uint32_t *index = &setup->event_of_series[member->series];
            if (series->hidden || member->left_out || member->series == setup->sideband ||
                member->series == setup->switches || series_is_wakeup(setup, series) ||
                *index != NO_EVENT)
                continue;
            *index = (uint32_t)setup->events.len;
            struct file_event event = describe(setup, series, member, common);
            if (vec_push(&setup->events, event) < 0)
                return error_oom(err);
        }
    }
    return setup->wall && add_off_cpu_events(setup) < 0 ? error_oom(err) : 0;
}
