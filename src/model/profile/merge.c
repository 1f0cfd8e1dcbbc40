/* Adds one profile to another. */
#include "model/profile/merged_notes.h"

/* The index that each of the other profile's events, locations and nodes has after the merge. */
struct index_maps {
    uint32_t *events, *locations, *nodes;
};

static uint32_t find_event(const struct profile *profile, const struct interner *by_name,
                           const char *name)
{
    return interner_find(by_name, hash_text(name), i, streq(profile->events.items[i].name, name));
}

static int merge_events(struct profile *profile, const struct profile *other, uint32_t *moved)
{
    GUARD(interner_fini) struct interner by_name = {0};
    for (uint32_t i = 0; i < profile->events.len; i++) {
        const char *name = profile->events.items[i].name;
        if (find_event(profile, &by_name, name) == INTERNER_NONE)
            TRY(interner_add(&by_name, hash_text(name), i));
    }
    for (uint32_t i = 0; i < other->events.len; i++) {
        struct event_total event = other->events.items[i];
        bool same_position =
            i < profile->events.len && streq(profile->events.items[i].name, event.name);
        moved[i] = same_position ? i : find_event(profile, &by_name, event.name);
        if (moved[i] != INTERNER_NONE) {
            event_total_add(&profile->events.items[moved[i]], &event);
            continue;
        }
        moved[i] = (uint32_t)profile->events.len;
        event.name = arena_strdup(&profile->arena, event.name);
        TRY(vec_push(&profile->events, event));
        TRY(interner_add(&by_name, hash_text(event.name), moved[i]));
    }
    return 0;
}

/*
 * Clocks of different hosts are unrelated, so such recordings are shifted to start together. The
 * same is done for a recording without times.
 */
static int merge_times(struct profile *profile, const struct profile *other,
                       const struct index_maps *maps)
{
    if (!profile->last_time)
        profile->first_time = other->first_time;
    uint64_t shift = other->last_time && streq(profile->host, other->host)
                         ? 0
                         : profile->first_time - other->first_time;
    profile->first_time = min_u64(profile->first_time, other->first_time + shift);
    profile->last_time = max_u64(profile->last_time, other->last_time + shift);
    vec_each(sample, &other->timed_samples)
        TRY(vec_push(&profile->timed_samples,
                     (struct timed_sample){sample->time + shift, sample->period,
                                           maps->events[sample->event],
                                           maps->nodes[sample->node]}));
    return 0;
}

static int merge_samples(struct profile *profile, const struct profile *other)
{
    GUARD(arena_fini) struct arena scratch = {0};
    struct index_maps maps = {
        .events = arena_new(&scratch, uint32_t, other->events.len + 1),
        .locations = arena_new(&scratch, uint32_t, other->table.locations.len + 1),
        .nodes = arena_new(&scratch, uint32_t, other->stacks.nodes.len + 1),
    };
    if (!maps.events || !maps.locations || !maps.nodes)
        return -ENOMEM;
    TRY(merge_events(profile, other, maps.events));
    TRY(location_table_merge(&profile->table, &other->table, &profile->arena, maps.locations));
    TRY(stack_table_merge(&profile->stacks, &other->stacks, maps.locations, maps.events,
                          maps.nodes));
    return merge_times(profile, other, &maps);
}

static uint64_t total_period(const struct profile *profile)
{
    uint64_t period = 0;
    vec_each(event, &profile->events)
        period += event->period;
    return period;
}

int profile_merge(struct profile *profile, const struct profile *other, struct tally_error *err)
{
    if (profile_is_wall(profile) != profile_is_wall(other))
        return error_set_hint(err, EINVAL, "report them apart",
                              "only one of %.200s and %.200s was recorded with --wall",
                              profile->input, other->input);
    if (total_period(other) > LIMIT_TOTAL_PERIOD - total_period(profile))
        return error_set_hint(err, EOVERFLOW, "a recording is probably damaged; report them apart",
                              "the periods of %.200s are too large to add to those before it",
                              other->input);
    if (merge_samples(profile, other) < 0)
        return error_oom(err);
    profile_add_counts(profile, other);
    profile->merged++;
    profile->sampler = profile->sampler == other->sampler ? other->sampler : SAMPLER_AUTO;
    if (other->damage && !profile->damage)
        profile->damage = arena_strdup(&profile->arena, other->damage);
    if (merged_notes_add(profile, &other->notes) < 0 || profile->arena.failed ||
        profile->notes.arena.failed)
        return error_oom(err);
    return 0;
}
