#include "lib/counter/grouping.h"

#include "lib/counter/placement.h"

enum {
    SHARED_READ_EVENTS = 64,
    SLOTS_CONFIG = 0x400,
};

static bool is_slots(const struct event_part *part)
{
    return part->attr.f.type == part->pmu->type && part->attr.f.config == SLOTS_CONFIG &&
           part->pmu->has_slots;
}

/* Event 0 with a umask of 0x80 to 0x87 is a share of `slots`, on the cores that have that. */
static bool is_topdown(const struct event_part *part)
{
    return part->attr.f.type == part->pmu->type && (part->attr.f.config & ~0x700ULL) == 0x8000 &&
           part->pmu->has_slots;
}

bool grouping_is_led_by_slots(const struct event_part *part)
{
    return is_topdown(part) || is_slots(part);
}

/* The core PMU of the event's group, if software events can join it; else NULL. */
static const struct pmu *core_of_group(const struct plan *plan, const struct resolved_event *event)
{
    const struct resolved_event *first = plan->events->events.items;
    const struct resolved_event *end = first + plan->events->events.len;
    const struct resolved_event *other = event;
    while (other > first && other[-1].group == event->group)
        other--;
    for (; other < end && other->group == event->group; other++) {
        const struct pmu *pmu = other->part_count ? other->parts[0].pmu : NULL;
        /* Beside a hybrid PMU, a software event would count on that kind of core alone. */
        if (pmu && pmu->kind == PMU_CORE)
            return pmu_is_hybrid(&plan->events->pmus, pmu) ? NULL : pmu;
    }
    return NULL;
}

/*
 * Whether to group the event only to save reads. A group read costs one system call and at most one
 * interrupt, but it is unreliable with inheritance.
 */
static bool may_share_read(const struct plan *plan, const struct series *series,
                           const struct event_part *part)
{
    const struct target *target = &plan->target;
    if (target->switchable || series->modifiers.flags & (MOD_PINNED | MOD_EXCLUSIVE))
        return false;
    if (series->scope == SCOPE_TASK && (target->inherit || target->kind == TARGET_COMMAND))
        return false;
    if (part->pmu->kind == PMU_CORE)
        return target->kind == TARGET_SELF;
    return part->attr.f.type == PERF_TYPE_SOFTWARE || part->attr.f.type == PERF_TYPE_TRACEPOINT;
}

static struct group choose_group(const struct plan *plan, const struct series *series,
                                 const struct event_part *part)
{
    const struct resolved_event *event = series->event;
    struct group key = {
        .id = event->group, .pmu = part->pmu, .scope = series->scope, .cgroup = series->cgroup};
    if (key.id < 0 && grouping_is_led_by_slots(part))
        key.id = GROUP_TOPDOWN;
    else if (key.id < 0 && may_share_read(plan, series, part))
        key.id = GROUP_SHARED_READ;
    if (key.id != GROUP_ALONE && (key.pmu->kind == PMU_SOFTWARE || key.pmu->kind == PMU_TASK)) {
        const struct pmu *core = key.id >= 0 ? core_of_group(plan, event) : NULL;
        key.pmu = core ? core : pmu_fixed(PERF_TYPE_SOFTWARE);
    }
    return key;
}

/* A per-package event opens on fewer CPUs than others of its PMU, so it cannot join them. */
static struct group *find_group(const struct plan *plan, const struct group *key, bool per_package)
{
    for (size_t i = plan->groups.len; key->id != GROUP_ALONE && i-- > 0;) {
        struct group *group = &plan->groups.items[i];
        if (group->id == key->id && group->pmu == key->pmu && group->scope == key->scope &&
            group->cgroup == key->cgroup &&
            (key->scope == SCOPE_TASK || group->members.items->part->per_package == per_package))
            return key->id == GROUP_SHARED_READ && group->members.len == SHARED_READ_EVENTS ? NULL
                                                                                            : group;
    }
    return NULL;
}

static struct member new_member(const struct plan *plan, const struct event_part *part)
{
    const struct series *series = vec_last(&plan->series);
    struct member member = {
        .series = (uint32_t)plan->series.len - 1, .part = part, .attr = part->attr};
    if (series->caveats & (CAVEAT_NO_EXCLUDE | CAVEAT_LEVEL_IGNORED | CAVEAT_ALWAYS_KERNEL))
        member.attr.f.exclude_user = member.attr.f.exclude_kernel = member.attr.f.exclude_hv = 0;
    if (series->caveats & CAVEAT_NO_EXCLUDE)
        member.attr.f.exclude_idle = member.attr.f.exclude_host = member.attr.f.exclude_guest = 0;
    if (part->probe && !part->probe->in_kernel && plan->target.inherit && !plan->target.sampled &&
        probe_can_stop_swaps())
        member.attr.f.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
    return member;
}

int grouping_add(struct plan *plan, const struct resolved_event *event,
                 const struct event_part *part, struct tally_error *err)
{
    const struct series *series = vec_last(&plan->series);
    struct group key = choose_group(plan, series, part);
    struct group *group = find_group(plan, &key, part->per_package);
    if (!group) {
        TRY(placement_choose(plan, &key, part, err));
        if (vec_push(&plan->groups, key) < 0)
            return error_oom(err);
        group = vec_last(&plan->groups);
    }
    if (group->members.len == LIMIT_GROUP_EVENTS)
        return error_set(err, E2BIG, "a group has more than %d events", LIMIT_GROUP_EVENTS);
    group->multiplexes |= part->pmu->kind != PMU_SOFTWARE;
    group->topdown |= is_topdown(part);
    group->weak |= key.id == GROUP_SHARED_READ || (event->modifiers.flags & MOD_WEAK);
    group->leader_flags |= event->modifiers.flags & (MOD_PINNED | MOD_EXCLUSIVE);
    return vec_push(&group->members, new_member(plan, part)) < 0 ? error_oom(err) : 0;
}

static int lead_with_slots(struct plan *plan, struct group *group)
{
    size_t at = 0;
    while (at < group->members.len && !is_slots(group->members.items[at].part))
        at++;
    if (at == group->members.len) {
        struct member slots = *group->members.items;
        vec_each(member, &group->members)
            if (is_topdown(member->part))
                slots = *member;
        struct series series = *plan_series_of(plan, &slots);
        series.name = "slots";
        series.hidden = true;
        slots.series = (uint32_t)plan->series.len;
        slots.attr.f.config = SLOTS_CONFIG;
        TRY(vec_push(&plan->series, series));
        TRY(vec_push(&group->members, slots));
    }
    struct member *members = group->members.items;
    struct member leader = members[at];
    memmove(members + 1, members, at * sizeof *members);
    members[0] = leader;
    /* The driver refuses a share if it, or its leader, has a sample period. */
    vec_each(member, &group->members)
        if (grouping_is_led_by_slots(member->part))
            member->tried |= TRIED_NO_SAMPLES;
    group->weak = false; /* these events cannot be opened without their leader */
    return 0;
}

/* Adds a caveat where one pair of braces became kernel groups with no event in common. */
static void mark_separated(struct plan *plan)
{
    for (size_t i = 1; i < plan->groups.len; i++) {
        const struct group *pair = &plan->groups.items[i - 1];
        if (pair[1].id < 0 || pair[0].id != pair[1].id)
            continue;
        bool related = false;
        vec_each(a, &pair[0].members)
            vec_each(b, &pair[1].members)
                related |= plan_series_of(plan, a)->event == plan_series_of(plan, b)->event;
        for (size_t side = 0; side < 2 && !related; side++)
            vec_each(member, &pair[side].members)
                plan_series_of(plan, member)->caveats |= CAVEAT_SEPARATED;
    }
}

int grouping_finish(struct plan *plan, struct tally_error *err)
{
    vec_each(group, &plan->groups)
        if (group->topdown && lead_with_slots(plan, group) < 0)
            return error_oom(err);
    mark_separated(plan);
    return placement_finish(plan, err);
}
