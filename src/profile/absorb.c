/* Adding one profile to another, function by function. */
#include "profile/functions.h"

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

static int absorb_events(struct profile *profile, const struct profile *other, uint32_t *moved)
{
    for (size_t i = 0; i < other->events.len; i++) {
        struct event_total event = other->events.items[i];
        size_t at =
            i < profile->events.len && streq(profile->events.items[i].name, event.name) ? i : 0;
        while (at < profile->events.len && !streq(profile->events.items[at].name, event.name))
            at++;
        moved[i] = (uint32_t)at;
        if (at < profile->events.len) {
            event_total_add(&profile->events.items[at], &event);
            continue;
        }
        event.name = arena_strdup(&profile->arena, event.name);
        TRY(vec_push(&profile->events, event));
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

/* Two hosts' clocks have nothing in common, so their recordings are made to start together. */
static int absorb_times(struct profile *profile, const struct profile *other,
                        const struct moves *moves)
{
    if (!other->last_time)
        return 0;
    if (!profile->last_time)
        profile->first_time = other->first_time;
    uint64_t shift =
        streq(profile->host, other->host) ? 0 : profile->first_time - other->first_time;
    profile->first_time = min_u64(profile->first_time, other->first_time + shift);
    profile->last_time = max_u64(profile->last_time, other->last_time + shift);
    vec_each(moment, &other->moments)
        TRY(vec_push(&profile->moments,
                     (struct moment){moment->time + shift, moment->period,
                                     moves->events[moment->event], moves->nodes[moment->node]}));
    return 0;
}

int profile_absorb(struct profile *profile, const struct profile *other, struct tally_error *err)
{
    if (profile_is_wall(profile) != profile_is_wall(other))
        return error_set(err, EINVAL, "only one of %.200s and %.200s was recorded with --wall",
                         profile->input, other->input);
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
    vec_each(note, &other->notes.lines)
        if (profile->notes.lines.len < LIMIT_MERGED_NOTES)
            notes_add(&profile->notes, "%s", *note);
    return profile->arena.failed ? error_oom(err) : 0;
}
