#include "top/window.h"

struct slice {
    struct profile samples; /* only the stacks and the totals */
    uint64_t span_ns;
};

static int add_stacks(struct stack_table *sum, const struct stack_table *part)
{
    GUARD(arena_fini) struct arena arena = {0};
    uint32_t *nodes = arena_new(&arena, uint32_t, part->nodes.len + 1);
    if (!nodes)
        return -ENOMEM;
    for (size_t i = 0; i < part->nodes.len; i++) {
        struct node node = part->nodes.items[i];
        TRY(stack_intern(sum, node.parent == NO_NODE ? NO_NODE : nodes[node.parent], node.frame,
                         &nodes[i]));
    }
    vec_each(weight, &part->weights)
        TRY(stack_add(sum, (struct weight){weight->event, nodes[weight->node], weight->samples,
                                           weight->period}));
    return 0;
}

/* `sum` must have all of the part's events. */
static int add_samples(struct profile *sum, const struct profile *part)
{
    for (size_t i = 0; i < part->events.len; i++) {
        const struct event_total *event = &part->events.items[i];
        struct event_total *total = &sum->events.items[i];
        total->samples += event->samples;
        total->period += event->period;
        total->hidden += event->hidden;
        total->unnamed += event->unnamed;
        total->period_squares += event->period_squares;
    }
    for (size_t i = 0; i < STACK_QUALITIES; i++)
        sum->qualities[i] += part->qualities[i];
    sum->lost += part->lost;
    sum->throttled += part->throttled;
    sum->filtered += part->filtered;
    return add_stacks(&sum->stacks, &part->stacks);
}

static int copy_events_empty(struct profile *copy, const struct profile *live)
{
    vec_each(event, &live->events)
        TRY(vec_push(&copy->events, (struct event_total){.name = event->name,
                                                         .role = event->role,
                                                         .is_time = event->is_time,
                                                         .has_stacks = event->has_stacks,
                                                         .has_cpus = event->has_cpus,
                                                         .user_only = event->user_only}));
    return 0;
}

int window_add(struct sample_window *window, const struct profile *live, uint64_t span_ns)
{
    if (window->slices.len == window->most) {
        struct slice *slices = window->slices.items;
        profile_fini(&slices->samples);
        memmove(slices, slices + 1, --window->slices.len * sizeof *slices);
    }
    TRY(vec_push(&window->slices, (struct slice){.span_ns = span_ns}));
    struct profile *samples = &vec_last(&window->slices)->samples;
    TRY(copy_events_empty(samples, live));
    TRY(add_samples(samples, live));
    samples->lost -= window->lost;
    samples->throttled -= window->throttled;
    window->lost = live->lost;
    window->throttled = live->throttled;
    stack_table_settle(&samples->stacks);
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
                            .by_tally = live->by_tally,
                            .input = live->input,
                            .command = live->command,
                            .host = live->host,
                            .release = live->release,
                            .arch = live->arch};
    vec_each(line, &live->header)
        TRY(vec_push(&sum->header, *line));
    vec_each(function, &live->functions)
        TRY(vec_push(&sum->functions, *function));
    vec_each(note, &live->notes.lines)
        notes_add(&sum->notes, "%s", *note);
    TRY(copy_events_empty(sum, live));
    vec_each(slice, &window->slices)
        TRY(add_samples(sum, &slice->samples));
    stack_table_settle(&sum->stacks);
    return 0;
}
