/* What the static flame graphs say: their headings, colours and tooltips. */
#include <inttypes.h>

#include "model/profile/noise.h"
#include "model/profile/summary.h"
#include "views/picture/drawing.h"
#include "views/picture/picture.h"

/* One event of one profile. */
struct svg_graph {
    const struct profile *profile;
    uint32_t event;
    const struct flame *flame;
    const uint32_t *flame_nodes;
    struct flame_layout layout;
};

static uint64_t whole_of(const struct svg_graph *graph)
{
    return graph->layout.costs[FLAME_TOP].period;
}

static const struct location_info *frame_of(const struct flame *flame, uint32_t node)
{
    return &flame->frames.items[flame->stacks.nodes.items[node].frame];
}

static void add_period(struct buf *out, const struct svg_graph *graph, uint64_t period)
{
    const struct profile *profile = graph->profile;
    if (graph->event < profile->events.len && profile->events.items[graph->event].is_bytes) {
        buf_size(out, (double)period);
        return;
    }
    if (graph->event >= profile->events.len || !profile->events.items[graph->event].is_time) {
        buf_printf(out, "%" PRIu64, period);
        return;
    }
    bool is_long = period >= NS_PER_SEC;
    buf_fixed(out, (double)period / (double)(is_long ? NS_PER_SEC : NS_PER_MS), 3);
    buf_puts(out, is_long ? " s" : " ms");
}

static void add_percent(struct buf *out, uint64_t part, uint64_t whole)
{
    buf_fixed(out, 100 * (double)part / (double)whole, 2);
    buf_putc(out, '%');
}

/* Interpolates between two colours; `part` is from 0 to 1. */
static uint32_t blend(uint32_t from, uint32_t to, double part)
{
    uint32_t colour = 0;
    for (int shift = 0; shift < 24; shift += 8)
        colour |=
            (uint32_t)lround((from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part)
            << shift;
    return colour;
}

static void draw_summary(struct drawing *drawing, const struct svg_graph *graph,
                         enum svg_text_style style, const char *prefix)
{
    const struct profile *profile = graph->profile;
    GUARD(buf_fini) struct buf origin = {0};
    GUARD(buf_fini) struct buf event = {0};
    GUARD(buf_fini) struct buf trust = {0};
    summary_origin(profile, &origin);
    if (graph->event < profile->events.len) {
        summary_event(profile, graph->event, &event);
        summary_trust(profile, graph->event, &trust);
    }
    GUARD(buf_fini) struct buf title = {0};
    buf_printf(&title, "%s%s", prefix, buf_text(&origin));
    drawing_line(drawing, style, buf_text(&title));
    drawing_line(drawing, LINE_PLAIN, buf_text(&event));
    drawing_line(drawing, LINE_PLAIN, buf_text(&trust));
    vec_each(note, &profile->notes.lines)
        drawing_line(drawing, LINE_PLAIN, *note);
    if (profile->damage)
        drawing_line(drawing, LINE_WARNING, profile->damage);
    drawing->body.failed |= origin.failed || event.failed || trust.failed || title.failed;
}

/* A function's name chooses its shade, so that it is the same in every picture. */
static const struct {
    uint32_t from, to;
    const char *meaning;
} kinds[] = {
    [FLAME_CODE] = {0xf59e6b, 0xf9d67a, "user code"},
    [FLAME_KERNEL] = {0x6fcfa8, 0xb0e29b, "kernel"},
    [FLAME_UNNAMED] = {0xd9c7ae, 0xe5d9c5, "unnamed"},
    [FLAME_THREAD] = {0xc3cad6, 0xc3cad6, "thread"},
    [FLAME_CUT] = {0xf4849b, 0xf4849b, "cut stack"},
    [FLAME_WAITING] = {0x8dbdf5, 0x8dbdf5, "waiting"},
    [FLAME_PREEMPTED] = {0xc4a7f2, 0xc4a7f2, "preempted"},
};

static uint32_t describe_cost(const void *context, uint32_t node, struct buf *tip)
{
    const struct svg_graph *graph = context;
    const struct location_info *frame = frame_of(graph->flame, node);
    const struct flame_cost *cost = &graph->layout.costs[node];
    buf_puts(tip, " (");
    add_percent(tip, cost->period, whole_of(graph));
    buf_puts(tip, ", ");
    add_period(tip, graph, cost->period);
    buf_printf(tip, ", %" PRIu64 " sample%s%s%s)", cost->samples, plural(cost->samples),
               *frame->file ? ", in " : "", frame->file);
    uint64_t hash = hash_word(hash_text(frame->name));
    enum flame_kind kind = flame_kind_of(frame);
    return blend(kinds[kind].from, kinds[kind].to, (double)(hash >> 56) / 255);
}

static void draw_kinds(struct drawing *drawing, const struct svg_graph *graph)
{
    bool drawn[ARRAY_LEN(kinds)] = {0};
    for (size_t i = 0; i < graph->layout.box_count; i++)
        drawn[flame_kind_of(frame_of(graph->flame, graph->layout.boxes[i].node))] = true;
    struct legend_entry entries[ARRAY_LEN(kinds)];
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        if (!drawn[i])
            continue;
        entries[count].colour = blend(kinds[i].from, kinds[i].to, 0.5);
        entries[count++].meaning = kinds[i].meaning;
    }
    drawing_legend(drawing, entries, count);
}

int picture_svg(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(flame_fini) struct flame flame = {0};
    struct svg_graph graph = {profile, event, &flame};
    TRY(flame_add(&flame, profile, &graph.flame_nodes));
    TRY(layout_sum_costs(&graph.layout, &flame, profile, event, graph.flame_nodes));
    TRY(layout_place(&graph.layout, &flame, drawing_min_period(whole_of(&graph))));

    GUARD(drawing_fini) struct drawing drawing = {&flame};
    draw_summary(&drawing, &graph, LINE_TITLE, "");
    draw_kinds(&drawing, &graph);
    drawing_graph(&drawing, "graph", &graph.layout, whole_of(&graph), describe_cost, &graph);
    return drawing_finish(&drawing, out);
}

enum {
    SAME = 0xe3e5e9,
    LITTLE_MORE = 0xfcd9cf,
    MUCH_MORE = 0xf2705c,
    LITTLE_LESS = 0xd2e4fb,
    MUCH_LESS = 0x5c9df0,
    NEW = 0xf7b733,
    GONE = 0x4fc7b5,
};

struct svg_diff {
    const struct svg_graph *graphs;
    struct sampling_noise noise;
};

static uint32_t describe_change(const void *context, uint32_t node, struct buf *tip)
{
    const struct svg_diff *diff = context;
    const struct svg_graph *graphs = diff->graphs;
    const struct flame_cost *before = &graphs[0].layout.costs[node];
    const struct flame_cost *after = &graphs[1].layout.costs[node];
    bool grew = after->period >= before->period;
    uint64_t larger = max_u64(before->period, after->period);
    uint64_t change = larger - min_u64(before->period, after->period);
    bool is_noise = (double)change <= noise_bound(&diff->noise, before->period, after->period);
    buf_puts(tip, " (");
    add_period(tip, &graphs[0], before->period);
    buf_puts(tip, " before, ");
    add_period(tip, &graphs[1], after->period);
    buf_puts(tip, " after: ");
    if (change == larger) {
        buf_puts(tip, grew ? "new" : "gone");
    } else {
        buf_putc(tip, grew ? '+' : '-');
        add_percent(tip, change, before->period);
    }
    buf_puts(tip, is_noise ? ", within noise)" : ")");
    if (is_noise)
        return SAME;
    if (change == larger)
        return grew ? NEW : GONE;
    double part = (double)change / (double)larger;
    return grew ? blend(LITTLE_MORE, MUCH_MORE, part) : blend(LITTLE_LESS, MUCH_LESS, part);
}

/* A stack that is gone has no width in the later graph, so the earlier graph is drawn below it. */
int picture_svg_diff(const struct profile *before, uint32_t before_event,
                     const struct profile *after, uint32_t after_event, struct buf *out)
{
    static const struct legend_entry legend[] = {
        {NEW, "new"},           {MUCH_MORE, "much more"}, {LITTLE_MORE, "more"},
        {SAME, "within noise"}, {LITTLE_LESS, "less"},    {MUCH_LESS, "much less"},
        {GONE, "gone"},
    };
    GUARD(flame_fini) struct flame flame = {.by_name = true};
    struct svg_graph graphs[] = {{before, before_event, &flame}, {after, after_event, &flame}};
    array_each(graph, graphs)
        TRY(flame_add(&flame, graph->profile, &graph->flame_nodes));
    array_each(graph, graphs)
        TRY(layout_sum_costs(&graph->layout, &flame, graph->profile, graph->event,
                             graph->flame_nodes));
    uint64_t whole = max_u64(whole_of(&graphs[0]), whole_of(&graphs[1]));
    array_each(graph, graphs)
        TRY(layout_place(&graph->layout, &flame, drawing_min_period(whole)));
    struct svg_diff diff = {
        graphs, noise_between(before, before_event, after, after_event,
                              max_u64(graphs[0].layout.box_count, graphs[1].layout.box_count))};

    GUARD(drawing_fini) struct drawing drawing = {&flame};
    drawing_line(&drawing, LINE_TITLE, "Change in each stack, with both graphs on one scale");
    drawing_legend(&drawing, legend, ARRAY_LEN(legend));
    draw_summary(&drawing, &graphs[1], LINE_HEADING, "After: ");
    drawing_graph(&drawing, "after", &graphs[1].layout, whole, describe_change, &diff);
    draw_summary(&drawing, &graphs[0], LINE_HEADING, "Before: ");
    drawing_graph(&drawing, "before", &graphs[0].layout, whole, describe_change, &diff);
    return drawing_finish(&drawing, out);
}
