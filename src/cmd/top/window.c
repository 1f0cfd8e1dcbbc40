#include "cmd/top/window.h"

struct window_slice {
    struct profile samples; /* only the stacks and the totals */
    uint64_t span_ns;
};

/* `sum` must have all of the part's events. */
static int add_samples(struct profile *sum, const struct profile *part)
{
    for (size_t i = 0; i < part->events.len; i++)
        event_total_add(&sum->events.items[i], &part->events.items[i]);
    profile_add_counts(sum, part);
    GUARD(arena_fini) struct arena arena = {0};
    uint32_t *nodes = arena_new(&arena, uint32_t, part->stacks.nodes.len + 1);
    return nodes ? stack_table_merge(&sum->stacks, &part->stacks, NULL, NULL, nodes) : -ENOMEM;
}

static int copy_events_empty(struct profile *copy, const struct profile *live)
{
    vec_each(event, &live->events) {
        TRY(vec_push(&copy->events, *event));
        event_total_clear(vec_last(&copy->events));
    }
    return 0;
}

int window_add(struct sample_window *window, const struct profile *live, uint64_t span_ns)
{
    if (window->slices.len == window->most) {
        struct window_slice *slices = window->slices.items;
        profile_fini(&slices->samples);
        memmove(slices, slices + 1, --window->slices.len * sizeof *slices);
    }
    TRY(vec_push(&window->slices, (struct window_slice){.span_ns = span_ns}));
    struct profile *samples = &vec_last(&window->slices)->samples;
    TRY(copy_events_empty(samples, live));
    TRY(add_samples(samples, live));
    samples->lost -= window->lost;
    samples->throttled -= window->throttled;
    window->lost = live->lost;
    window->throttled = live->throttled;
    stack_table_drop_indices(&samples->stacks);
    return 0;
}

void window_fini(struct sample_window *window)
{
    vec_each(slice, &window->slices)
        profile_fini(&slice->samples);
    vec_fini(&window->slices);
}

void window_reset(struct sample_window *window, const struct profile *live)
{
    window_fini(window);
    window->lost = live->lost;
    window->throttled = live->throttled;
}

uint64_t window_span(const struct sample_window *window)
{
    uint64_t span = 0;
    vec_each(slice, &window->slices)
        span += slice->span_ns;
    return span;
}

int window_sum(const struct sample_window *window, const struct profile *live, struct profile *sum)
{
    profile_fini(sum);
    *sum = (struct profile){.keep = live->keep,
                            .input = live->input,
                            .command = live->command,
                            .host = live->host,
                            .release = live->release,
                            .arch = live->arch,
                            .sampler = live->sampler};
    vec_each(line, &live->header)
        TRY(vec_push(&sum->header, *line));
    TRY(location_table_copy(&sum->table, &live->table));
    vec_each(note, &live->notes.lines)
        notes_add(&sum->notes, "%s", *note);
    TRY(copy_events_empty(sum, live));
    vec_each(slice, &window->slices)
        TRY(add_samples(sum, &slice->samples));
    stack_table_drop_indices(&sum->stacks);
    return sum->notes.arena.failed ? -ENOMEM : 0;
}
