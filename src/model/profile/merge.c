/* Adding one profile to another, function by function. */
#include "model/profile/merged_notes.h"
#include "model/profile/resolver.h"

/* Where each of the other profile's things has gone. */
struct index_maps {
    uint32_t *events, *functions, *nodes;
    struct map by_identity;
};

static void index_maps_fini(struct index_maps *maps)
{
    free(maps->events);
    map_fini(&maps->by_identity);
}

/* The first event of that name, or events.len. Leaves in *key the one that it has or would have. */
static size_t find_event(const struct profile *profile, const struct map *by_name, const char *name,
                         uint64_t *key)
{
    *key = hash_text(name);
    for (uint32_t at; (at = map_get(by_name, *key)) != MAP_NONE; ++*key)
        if (streq(profile->events.items[at].name, name))
            return at;
    return profile->events.len;
}

static int merge_events(struct profile *profile, const struct profile *other, uint32_t *moved)
{
    GUARD(map_fini) struct map by_name = {0};
    uint64_t key;
    for (uint32_t i = 0; i < profile->events.len; i++)
        if (find_event(profile, &by_name, profile->events.items[i].name, &key) > i)
            TRY(map_put(&by_name, key, i));
    for (size_t i = 0; i < other->events.len; i++) {
        struct event_total event = other->events.items[i];
        bool same_position =
            i < profile->events.len && streq(profile->events.items[i].name, event.name);
        size_t at = same_position ? i : find_event(profile, &by_name, event.name, &key);
        moved[i] = (uint32_t)at;
        if (at < profile->events.len) {
            event_total_add(&profile->events.items[at], &event);
            continue;
        }
        event.name = arena_strdup(&profile->arena, event.name);
        TRY(vec_push(&profile->events, event));
        TRY(map_put(&by_name, key, (uint32_t)at));
    }
    return 0;
}

static int merge_stacks(struct profile *profile, const struct profile *other,
                        struct index_maps *maps)
{
    TRY(functions_index(profile, &maps->by_identity));
    for (size_t i = 0; i < other->functions.len; i++)
        TRY(function_intern(profile, &maps->by_identity, other->functions.items[i],
                            &maps->functions[i]));
    return stack_table_merge(&profile->stacks, &other->stacks, maps->functions, maps->events,
                             maps->nodes);
}

/* Two hosts' clocks have nothing in common, so their recordings are made to start together. So is
 * one that has no times. */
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
    GUARD(index_maps_fini) struct index_maps maps = {0};
    maps.events = calloc(other->events.len + other->functions.len + other->stacks.nodes.len + 1,
                         sizeof *maps.events);
    if (!maps.events)
        return error_oom(err);
    maps.functions = maps.events + other->events.len;
    maps.nodes = maps.functions + other->functions.len;
    if (merge_events(profile, other, maps.events) < 0 || merge_stacks(profile, other, &maps) < 0 ||
        merge_times(profile, other, &maps) < 0)
        return error_oom(err);
    profile_add_counts(profile, other);
    profile->merged++;
    if (other->damage && !profile->damage)
        profile->damage = arena_strdup(&profile->arena, other->damage);
    return merged_notes_add(profile, &other->notes) < 0 || profile->arena.failed ? error_oom(err)
                                                                                 : 0;
}
