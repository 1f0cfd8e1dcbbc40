/* Adding one profile to another, function by function. */
#include "model/profile/alike.h"
#include "model/profile/functions.h"

/* Where each of the other profile's things has gone. */
struct moves {
    uint32_t *events, *functions, *nodes;
    struct map by_identity;
};

static void moves_fini(struct moves *moves)
{
    free(moves->events);
    map_fini(&moves->by_identity);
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

static int absorb_events(struct profile *profile, const struct profile *other, uint32_t *moved)
{
    GUARD(map_fini) struct map by_name = {0};
    uint64_t key;
    for (uint32_t i = 0; i < profile->events.len; i++)
        if (find_event(profile, &by_name, profile->events.items[i].name, &key) > i)
            TRY(map_put(&by_name, key, i));
    for (size_t i = 0; i < other->events.len; i++) {
        struct event_total event = other->events.items[i];
        bool in_step = i < profile->events.len && streq(profile->events.items[i].name, event.name);
        size_t at = in_step ? i : find_event(profile, &by_name, event.name, &key);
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

static int absorb_stacks(struct profile *profile, const struct profile *other, struct moves *moves)
{
    TRY(functions_index(profile, &moves->by_identity));
    for (size_t i = 0; i < other->functions.len; i++)
        TRY(function_intern(profile, &moves->by_identity, other->functions.items[i],
                            &moves->functions[i]));
    return stack_table_add(&profile->stacks, &other->stacks, moves->functions, moves->events,
                           moves->nodes);
}

/* Two hosts' clocks have nothing in common, so their recordings are made to start together. So is
 * one that has no times. */
static int absorb_times(struct profile *profile, const struct profile *other,
                        const struct moves *moves)
{
    if (!profile->last_time)
        profile->first_time = other->first_time;
    uint64_t shift = other->last_time && streq(profile->host, other->host)
                         ? 0
                         : profile->first_time - other->first_time;
    profile->first_time = min_u64(profile->first_time, other->first_time + shift);
    profile->last_time = max_u64(profile->last_time, other->last_time + shift);
    vec_each(moment, &other->moments)
        TRY(vec_push(&profile->moments, (struct timed_sample){moment->time + shift, moment->period,
                                                              moves->events[moment->event],
                                                              moves->nodes[moment->node]}));
    return 0;
}

static uint64_t period_of(const struct profile *profile)
{
    uint64_t period = 0;
    vec_each(event, &profile->events)
        period += event->period;
    return period;
}

int profile_absorb(struct profile *profile, const struct profile *other, struct tally_error *err)
{
    if (profile_is_wall(profile) != profile_is_wall(other))
        return error_set_hint(err, EINVAL, "report them apart",
                              "only one of %.200s and %.200s was recorded with --wall",
                              profile->input, other->input);
    if (period_of(other) > LIMIT_TOTAL_PERIOD - period_of(profile))
        return error_set_hint(err, EOVERFLOW, "a recording is probably damaged; report them apart",
                              "the periods of %.200s are too large to add to those before it",
                              other->input);
    GUARD(moves_fini) struct moves moves = {0};
    moves.events = calloc(other->events.len + other->functions.len + other->stacks.nodes.len + 1,
                          sizeof *moves.events);
    if (!moves.events)
        return error_oom(err);
    moves.functions = moves.events + other->events.len;
    moves.nodes = moves.functions + other->functions.len;
    if (absorb_events(profile, other, moves.events) < 0 ||
        absorb_stacks(profile, other, &moves) < 0 || absorb_times(profile, other, &moves) < 0)
        return error_oom(err);
    profile_add_counts(profile, other);
    profile->absorbed++;
    if (other->damage && !profile->damage)
        profile->damage = arena_strdup(&profile->arena, other->damage);
    return alike_add(profile, &other->notes) < 0 || profile->arena.failed ? error_oom(err) : 0;
}
