/*
 * Groups the events of metrics, so that each metric's are counted together on as few counters as
 * possible.
 */
#include "lib/counter/grouping.h"
#include "metrics/metric/library.h"

enum {
    /*
     * Groups that share an event are merged if the result needs at most this many counters, which
     * every PMU has.
     */
    FEWEST_COUNTERS = 4,
};

/* Events of one PMU that should be counted at the same time. */
struct input_group {
    VEC(struct metric_input *) inputs;
    size_t counters;
    size_t order;
    bool constrained; /* a vendor's event may be bound to particular counters */
};

typedef VEC(struct input_group) input_group_vec;

static void input_group_vec_fini(input_group_vec *groups)
{
    vec_each(group, groups)
        vec_fini(&group->inputs);
    vec_fini(groups);
}

/* Compares encodings, not names: TOPDOWN.SLOTS and `slots` are one event with one counter. */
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
static const struct pmu *group_pmu_of(const struct event_list *list, const struct metric *metric,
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

static bool input_group_has(const struct input_group *group, const struct resolved_event *event)
{
    vec_each(input, &group->inputs)
        if (same_event((*input)->resolved, event))
            return true;
    return false;
}

static int input_group_add(struct input_group *group, struct metric_input *input)
{
    const struct resolved_event *event = input->resolved;
    group->counters += needs_counter(event) && !input_group_has(group, event);
    group->constrained |= event->parts[0].from_table;
    return vec_push(&group->inputs, input);
}

static int gather(const struct event_list *list, struct metric *metric, size_t first, size_t end,
                  input_group_vec *groups)
{
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    size_t base = groups->len;
    for (size_t i = first; i < end; i++) {
        struct metric_input *input = &metric->inputs[i];
        const struct pmu *pmu = group_pmu_of(list, metric, input);
        size_t at = 0;
        while (at < pmus.len && (!pmu || pmus.items[at] != pmu))
            at++;
        if (at == pmus.len) {
            TRY(vec_push(&pmus, pmu));
            TRY(vec_push(groups, (struct input_group){.order = groups->len}));
        }
        TRY(input_group_add(&groups->items[base + at], input));
    }
    return 0;
}

static bool can_absorb(const struct input_group *large, const struct input_group *small)
{
    size_t extra = 0;
    size_t extra_counters = 0;
    bool overlap = false;
    vec_each(input, &small->inputs) {
        bool has = input_group_has(large, (*input)->resolved);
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
    const struct input_group *a = left;
    const struct input_group *b = right;
    int by_size = COMPARE(b->inputs.len, a->inputs.len);
    return by_size ? by_size : COMPARE(a->order, b->order);
}

static int in_original_order(const void *left, const void *right)
{
    return COMPARE(((const struct input_group *)left)->order,
                   ((const struct input_group *)right)->order);
}

static int merge(input_group_vec *groups)
{
    vec_sort(groups, largest_first);
    vec_each(small, groups) {
        struct input_group *large = groups->items;
        while (large < small && !(large->inputs.len && can_absorb(large, small)))
            large++;
        if (large == small)
            continue;
        vec_each(input, &small->inputs)
            TRY(input_group_add(large, *input));
        large->order = min_u64(large->order, small->order);
        small->inputs.len = 0;
    }
    vec_sort(groups, in_original_order);
    return 0;
}

static const struct resolved_event *find_in_group(const struct event_list *list, int id,
                                                  const struct resolved_event *wanted)
{
    vec_each(event, &list->events)
        if (event->group == id && same_event(event, wanted))
            return event;
    return NULL;
}

static bool group_has_all(const struct event_list *list, int id, const struct input_group *group)
{
    vec_each(input, &group->inputs)
        if (!find_in_group(list, id, (*input)->resolved))
            return false;
    return true;
}

/* `typed` is the number of groups that the list came with. */
static int add_to_list(struct event_list *list, int typed, const struct input_group *group)
{
    int id = 0;
    while (id < typed && !group_has_all(list, id, group))
        id++;
    bool alone = true;
    vec_each(input, &group->inputs)
        alone &= same_event((*input)->resolved, group->inputs.items[0]->resolved);
    if (id == typed)
        id = alone ? -1 : list->groups++;
    vec_each(input, &group->inputs) {
        const struct resolved_event *found = find_in_group(list, id, (*input)->resolved);
        (*input)->event = found ? found->origin : (uint32_t)list->events.len;
        if (found)
            continue;
        struct resolved_event event = *(*input)->resolved;
        event.origin = (*input)->event;
        event.group = id;
        event.modifiers.flags |= id >= 0 ? MOD_WEAK : 0;
        TRY(vec_push(&list->events, event));
    }
    return 0;
}

static int add_events(struct metrics *metrics, struct event_list *events)
{
    GUARD(input_group_vec_fini) input_group_vec groups = {0};
    vec_each(metric, &metrics->chosen) {
        TRY(gather(events, metric, 0, metric->value_inputs, &groups));
        TRY(gather(events, metric, metric->value_inputs, metric->input_count, &groups));
    }
    TRY(merge(&groups));
    int typed = events->groups;
    vec_each(group, &groups)
        if (group->inputs.len)
            TRY(add_to_list(events, typed, group));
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
