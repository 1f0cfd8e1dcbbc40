/* The events of metrics as groups: a metric's together, and as few counters as that allows. */
#include "lib/counter/grouping.h"
#include "metrics/metric/library.h"

enum {
    /* Groups with an event in common become one if that needs no more counters than any PMU has. */
    FEWEST_COUNTERS = 4,
};

/* Events of one PMU that should be counted at the same time. */
struct bunch {
    VEC(struct metric_input *) inputs;
    size_t counters;
    size_t order;
    bool constrained; /* a vendor's event may be bound to particular counters */
};

typedef VEC(struct bunch) bunch_vec;

static void bunch_vec_fini(bunch_vec *bunches)
{
    vec_each(bunch, bunches)
        vec_fini(&bunch->inputs);
    vec_fini(bunches);
}

/* By encoding, since TOPDOWN.SLOTS is `slots`, and there is one counter for it. */
static bool same_event(const struct resolved_event *a, const struct resolved_event *b)
{
    if (a->source != b->source || a->part_count != b->part_count || a->filter || b->filter)
        return false;
    for (size_t i = 0; i < a->part_count; i++) {
        const struct event_part *x = &a->parts[i];
        const struct event_part *y = &b->parts[i];
        if (x->probe || x->zone)
            return streq(a->name, b->name);
        if (x->pmu != y->pmu || x->scale != y->scale ||
            memcmp(x->attr.words, y->attr.words, sizeof x->attr.words) != 0)
            return false;
    }
    return true;
}

static bool needs_counter(const struct resolved_event *event)
{
    enum pmu_kind kind = event->parts[0].pmu->kind;
    return event->source == SOURCE_PERF && (kind == PMU_CORE || kind == PMU_SYSTEM) &&
           !grouping_is_led_by_slots(&event->parts[0]);
}

/* The PMU whose group the input joins, or NULL if it is always counted and so needs none. */
static const struct pmu *home_of(const struct event_list *list, const struct metric *metric,
                                 const struct metric_input *input)
{
    const struct resolved_event *event = input->resolved;
    if (metric->ungrouped || event->source != SOURCE_PERF)
        return NULL;
    if (needs_counter(event))
        return event->parts[0].pmu;
    for (size_t i = 0; i < metric->value_inputs && event->parts[0].pmu->kind != PMU_CORE; i++) {
        const struct pmu *pmu = metric->inputs[i].resolved->parts[0].pmu;
        if (pmu->kind == PMU_CORE && !pmu->absent && !pmu_is_hybrid(&list->pmus, pmu) &&
            needs_counter(metric->inputs[i].resolved))
            return pmu;
    }
    return NULL;
}

static bool bunch_has(const struct bunch *bunch, const struct resolved_event *event)
{
    vec_each(input, &bunch->inputs)
        if (same_event((*input)->resolved, event))
            return true;
    return false;
}

static int bunch_add(struct bunch *bunch, struct metric_input *input)
{
    const struct resolved_event *event = input->resolved;
    bunch->counters += needs_counter(event) && !bunch_has(bunch, event);
    bunch->constrained |= event->parts[0].from_table;
    return vec_push(&bunch->inputs, input);
}

static int gather(const struct event_list *list, struct metric *metric, size_t first, size_t end,
                  bunch_vec *bunches)
{
    GUARD(pmu_vec_fini) pmu_vec homes = {0};
    size_t base = bunches->len;
    for (size_t i = first; i < end; i++) {
        struct metric_input *input = &metric->inputs[i];
        const struct pmu *home = home_of(list, metric, input);
        size_t at = 0;
        while (at < homes.len && (!home || homes.items[at] != home))
            at++;
        if (at == homes.len) {
            TRY(vec_push(&homes, home));
            TRY(vec_push(bunches, (struct bunch){.order = bunches->len}));
        }
        TRY(bunch_add(&bunches->items[base + at], input));
    }
    return 0;
}

static bool can_absorb(const struct bunch *large, const struct bunch *small)
{
    size_t extra = 0;
    size_t extra_counters = 0;
    bool overlap = false;
    vec_each(input, &small->inputs) {
        bool has = bunch_has(large, (*input)->resolved);
        bool counter = needs_counter((*input)->resolved);
        extra += !has;
        extra_counters += !has && counter;
        overlap |= has && counter;
    }
    if (!small->counters && large->counters)
        return false; /* it would be multiplexed for nothing */
    return !extra || (overlap && !large->constrained && !small->constrained &&
                      large->counters + extra_counters <= FEWEST_COUNTERS);
}

static int largest_first(const void *left, const void *right)
{
    const struct bunch *a = left;
    const struct bunch *b = right;
    int by_size = COMPARE(b->inputs.len, a->inputs.len);
    return by_size ? by_size : COMPARE(a->order, b->order);
}

static int as_asked(const void *left, const void *right)
{
    return COMPARE(((const struct bunch *)left)->order, ((const struct bunch *)right)->order);
}

static int merge(bunch_vec *bunches)
{
    vec_sort(bunches, largest_first);
    vec_each(small, bunches) {
        struct bunch *large = bunches->items;
        while (large < small && !(large->inputs.len && can_absorb(large, small)))
            large++;
        if (large == small)
            continue;
        vec_each(input, &small->inputs)
            TRY(bunch_add(large, *input));
        large->order = min_u64(large->order, small->order);
        small->inputs.len = 0;
    }
    vec_sort(bunches, as_asked);
    return 0;
}

static const struct resolved_event *find_in_group(const struct event_list *list, int group,
                                                  const struct resolved_event *wanted)
{
    vec_each(event, &list->events)
        if (event->group == group && same_event(event, wanted))
            return event;
    return NULL;
}

static bool group_has_all(const struct event_list *list, int group, const struct bunch *bunch)
{
    vec_each(input, &bunch->inputs)
        if (!find_in_group(list, group, (*input)->resolved))
            return false;
    return true;
}

/* `typed` is the number of groups that the list came with. */
static int place(struct event_list *list, int typed, const struct bunch *bunch)
{
    int group = 0;
    while (group < typed && !group_has_all(list, group, bunch))
        group++;
    bool alone = true;
    vec_each(input, &bunch->inputs)
        alone &= same_event((*input)->resolved, bunch->inputs.items[0]->resolved);
    if (group == typed)
        group = alone ? -1 : list->groups++;
    vec_each(input, &bunch->inputs) {
        const struct resolved_event *found = find_in_group(list, group, (*input)->resolved);
        (*input)->event = found ? found->origin : (uint32_t)list->events.len;
        if (found)
            continue;
        struct resolved_event event = *(*input)->resolved;
        event.origin = (*input)->event;
        event.group = group;
        event.modifiers.flags |= group >= 0 ? MOD_WEAK : 0;
        TRY(vec_push(&list->events, event));
    }
    return 0;
}

static int add_events(struct metrics *metrics, struct event_list *events)
{
    GUARD(bunch_vec_fini) bunch_vec bunches = {0};
    vec_each(metric, &metrics->chosen) {
        TRY(gather(events, metric, 0, metric->value_inputs, &bunches));
        TRY(gather(events, metric, metric->value_inputs, metric->input_count, &bunches));
    }
    TRY(merge(&bunches));
    int typed = events->groups;
    vec_each(bunch, &bunches)
        if (bunch->inputs.len)
            TRY(place(events, typed, bunch));
    return 0;
}

int metrics_add_events(struct metrics *metrics, struct event_list *events, struct tally_error *err)
{
    size_t inputs = 0;
    vec_each(metric, &metrics->chosen)
        inputs += metric->input_count;
    if (inputs > LIMIT_CHOSEN_INPUTS)
        return error_set(err, E2BIG, "the metrics name %zu events, and the limit is %d", inputs,
                         LIMIT_CHOSEN_INPUTS);
    return add_events(metrics, events) < 0 || metrics->arena.failed ? error_oom(err) : 0;
}
