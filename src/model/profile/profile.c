#include "model/profile/profile.h"

void profile_fini(struct profile *profile)
{
    vec_fini(&profile->header);
    vec_fini(&profile->events);
    location_table_fini(&profile->table);
    vec_fini(&profile->timed_samples);
    vec_fini(&profile->pinned);
    stack_table_fini(&profile->stacks);
    vec_fini(&profile->merged_notes);
    notes_fini(&profile->notes);
    arena_fini(&profile->arena);
}

bool profile_is_wall(const struct profile *profile)
{
    return profile->events.len && profile->events.items->role != ROLE_PLAIN;
}

bool profile_includes(const struct profile *profile, uint32_t shown, uint32_t event)
{
    return event == shown || profile_is_wall(profile);
}

uint32_t profile_next_event(const struct profile *profile, uint32_t from)
{
    uint32_t count = (uint32_t)profile->events.len;
    if (profile_is_wall(profile))
        return from ? count : 0;
    while (from < count && !profile->events.items[from].samples)
        from++;
    return from < count ? from : count;
}

const char *profile_event_name(const struct profile *profile, uint32_t event)
{
    if (event >= profile->events.len)
        return "";
    return profile_is_wall(profile) ? "wall" : profile->events.items[event].name;
}

void event_total_add(struct event_total *total, const struct event_total *part)
{
    total->samples += part->samples;
    total->period += part->period;
    total->hidden += part->hidden;
    total->unnamed += part->unnamed;
    total->period_squares += part->period_squares;
    total->steady += part->steady;
    for (int quality = 0; quality < STACK_QUALITIES; quality++)
        total->qualities[quality] += part->qualities[quality];
    total->has_stacks |= part->has_stacks;
    total->user_only |= part->user_only && part->role <= ROLE_ON_CPU;
}

void event_total_clear(struct event_total *total)
{
    memset(total->qualities, 0, sizeof total->qualities);
    total->samples = total->period = total->unnamed = total->hidden = 0;
    total->period_squares = 0;
    total->steady = 0;
}

void profile_add_counts(struct profile *profile, const struct profile *other)
{
    for (int quality = 0; quality < STACK_QUALITIES; quality++)
        profile->qualities[quality] += other->qualities[quality];
    profile->lost += other->lost;
    profile->throttled += other->throttled;
    profile->filtered += other->filtered;
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_sample *a = left;
    const struct timed_sample *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->node, b->node);
}

void profile_sort_by_time(struct profile *profile)
{
    for (size_t i = 1; i < profile->timed_samples.len; i++)
        if (profile->timed_samples.items[i - 1].time > profile->timed_samples.items[i].time)
            vec_sort(&profile->timed_samples, compare_times);
}

void profile_keep_event(struct profile *profile, uint32_t event)
{
    size_t kept = 0;
    stack_table_drop_indices(&profile->stacks);
    vec_each(weight, &profile->stacks.weights)
        if (weight->event == event)
            profile->stacks.weights.items[kept++] = *weight;
    profile->stacks.weights.len = kept;
    kept = 0;
    vec_each(sample, &profile->timed_samples)
        if (sample->event == event)
            profile->timed_samples.items[kept++] = *sample;
    profile->timed_samples.len = kept;
    for (uint32_t i = 0; i < profile->events.len; i++)
        if (i != event)
            event_total_clear(&profile->events.items[i]);
}

struct event_total profile_total(const struct profile *profile, uint32_t event)
{
    if (event >= profile->events.len)
        return (struct event_total){.name = ""};
    struct event_total total = profile->events.items[event];
    total.name = profile_event_name(profile, event);
    if (!profile_is_wall(profile))
        return total;
    vec_each(part, &profile->events)
        if (part != &profile->events.items[event])
            event_total_add(&total, part);
    return total;
}
