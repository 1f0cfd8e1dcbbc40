/* The page of a profile's samples. */
#include "model/profile/summary.h"
#include "views/picture/html_writer.h"
#include "views/picture/picture.h"

static void put_view(struct html_writer *page, uint32_t event)
{
    const struct profile *profile = page->profile;
    struct json *json = &page->json;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_u64(json, "event", event);
    html_put_text(page, "name", profile_event_name(profile, event));
    json_put_bool(json, "isTime", profile->events.items[event].is_time);
    json_put_bool(json, "isBytes", profile->events.items[event].is_bytes);
    json_put_bool(json, "isWall", profile_is_wall(profile));
    summary_event(profile, event, &page->text);
    html_put_pending(page, "summary");
    summary_trust(profile, event, &page->text);
    html_put_pending(page, "trust");
    json_close_object(json);
}

/* Writes a view for each event that can be chosen. */
static void put_views(struct html_writer *page, uint32_t opened)
{
    const struct profile *profile = page->profile;
    json_put_u64(&page->json, "opened", opened);
    json_open_array(&page->json, "views", JSON_FLAT);
    for (uint32_t event = 0; (event = profile_next_event(profile, event)) < profile->events.len;)
        put_view(page, event++);
    json_close_array(&page->json);
}

/* Each is [name, pid, tid]. `threads` receives the index of each node's thread. */
static void put_threads(struct html_writer *page, uint32_t *threads)
{
    const struct profile *profile = page->profile;
    uint32_t count = 0;
    json_open_array(&page->json, "threads", JSON_FLAT);
    for (size_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct stack_node node = profile->stacks.nodes.items[i];
        threads[i] = node.parent == NO_NODE ? count++ : threads[node.parent];
        if (node.parent != NO_NODE)
            continue;
        const struct label_set *root = profile_location(profile, node.frame).labels;
        json_open_array(&page->json, NULL, JSON_FLAT);
        html_put_text(page, NULL, root->comm);
        json_put_int(&page->json, NULL, root->pid);
        json_put_int(&page->json, NULL, root->tid);
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/*
 * For each sample, writes the time since the previous one, the event, the thread, the node, and the
 * period plus 1. A 0 in place of that repeats the previous period. With source, the node is the
 * profile's own, which has its lines.
 */
static void put_samples(struct html_writer *page, const uint32_t *threads, bool has_source)
{
    const struct profile *profile = page->profile;
    uint64_t time = profile->first_time;
    uint64_t period = 0;
    vec_each(sample, &profile->timed_samples) {
        /* A damaged file's times may go back. */
        html_pack(page, max_u64(sample->time, time) - time);
        html_pack(page, sample->event);
        html_pack(page, threads[sample->node]);
        html_pack(page, has_source ? sample->node : page->flame_nodes[sample->node]);
        html_pack(page, sample->period == period ? 0 : max_u64(sample->period + 1, sample->period));
        time = max_u64(sample->time, time);
        period = sample->period;
    }
    json_put_u64(&page->json, "sampleCount", profile->timed_samples.len);
    html_put_pending(page, "samples");
}

int picture_html(const struct profile *profile, uint32_t event, const struct page_options *options,
                 struct buf *out)
{
    GUARD(html_writer_fini) struct html_writer page = {0};
    TRY(html_begin(&page, profile));
    uint32_t *threads = arena_new(&page.flame.arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!threads)
        return -ENOMEM;
    put_views(&page, event);
    put_threads(&page, threads);
    put_samples(&page, threads, options->has_source);
    html_put_text(&page, "filters", options->filters ?: "");
    json_put_u64(&page.json, "filtered", profile->filtered);
    if (options->percent_limit > 0)
        json_put_double(&page.json, "percentLimit", options->percent_limit);
    if (options->has_source)
        TRY(html_put_source(&page, options->source_dir));
    return html_finish(&page, out);
}
