/* Writes the page in page/ with a profile as its data, which page/data.js reads. */
#include "base/embedded.h"
#include "base/escape.h"
#include "base/json.h"
#include "model/profile/summary.h"
#include "views/picture/flame.h"
#include "views/picture/picture.h"

extern const struct embedded_text picture_texts[];

#define DATA_MARK "@PROFILE@"

struct html_writer {
    const struct profile *profile;
    struct flame flame;
    const uint32_t *flame_nodes;
    uint32_t *threads; /* for each of the profile's nodes, the index of its thread */
    struct buf data, visible, text;
    struct json json;
};

static void html_writer_fini(struct html_writer *page)
{
    flame_fini(&page->flame);
    buf_fini(&page->data);
    buf_fini(&page->visible);
    buf_fini(&page->text);
}

/* Escapes control characters and bad bytes as for a terminal, since HTML would hide them. */
static void put_visible(struct html_writer *page, const char *key, const char *text)
{
    escape_terminal(&page->visible, text);
    json_put_string(&page->json, key, buf_text(&page->visible));
    page->data.failed |= page->visible.failed;
    buf_clear(&page->visible);
}

/* Writes the contents of `text`, and empties it. */
static void put_pending_text(struct html_writer *page, const char *key)
{
    put_visible(page, key, buf_text(&page->text));
    page->data.failed |= page->text.failed;
    buf_clear(&page->text);
}

static void put_list(struct html_writer *page, const char *key, const string_vec *texts)
{
    json_open_array(&page->json, key, JSON_FLAT);
    vec_each(text, texts)
        put_visible(page, NULL, *text);
    json_close_array(&page->json);
}

/* A base64 varint: five bits a letter, lowest first. The sixth bit says that more follow. */
static void pack(struct buf *out, uint64_t number)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        buf_putc(out, letters[32 + number % 32]);
    buf_putc(out, letters[number]);
}

static void put_origin(struct html_writer *page)
{
    const struct profile *profile = page->profile;
    summary_origin(profile, &page->text);
    put_pending_text(page, "origin");
    put_visible(page, "damage", profile->damage ? profile->damage : "");
    put_list(page, "notes", &profile->notes.lines);
    put_list(page, "header", &profile->header);
}

static void put_view(struct html_writer *page, uint32_t event)
{
    const struct profile *profile = page->profile;
    struct json *json = &page->json;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_u64(json, "event", event);
    put_visible(page, "name", profile_event_name(profile, event));
    json_put_bool(json, "isTime", profile->events.items[event].is_time);
    json_put_bool(json, "isWall", profile_is_wall(profile));
    summary_event(profile, event, &page->text);
    put_pending_text(page, "summary");
    summary_trust(profile, event, &page->text);
    put_pending_text(page, "trust");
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

/* Each is [name, file, kind]. */
static void put_functions(struct html_writer *page)
{
    json_open_array(&page->json, "functions", JSON_FLAT);
    vec_each(frame, &page->flame.frames) {
        json_open_array(&page->json, NULL, JSON_FLAT);
        put_visible(page, NULL, frame->name);
        put_visible(page, NULL, frame->file);
        json_put_string(&page->json, NULL, flame_kind_name(flame_kind_of(frame)));
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/* Each is [name, pid, tid]. */
static void put_threads(struct html_writer *page)
{
    const struct profile *profile = page->profile;
    uint32_t count = 0;
    json_open_array(&page->json, "threads", JSON_FLAT);
    for (size_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct stack_node node = profile->stacks.nodes.items[i];
        page->threads[i] = node.parent == NO_NODE ? count++ : page->threads[node.parent];
        if (node.parent != NO_NODE)
            continue;
        const struct label_set *root = profile_location(profile, node.frame).labels;
        json_open_array(&page->json, NULL, JSON_FLAT);
        put_visible(page, NULL, root->comm);
        json_put_int(&page->json, NULL, root->pid);
        json_put_int(&page->json, NULL, root->tid);
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/* For each node but the top, writes the distance back to its parent, and its function. */
static void put_nodes(struct html_writer *page)
{
    const struct stack_table *stacks = &page->flame.stacks;
    for (size_t i = 1; i < stacks->nodes.len; i++) {
        pack(&page->text, i - stacks->nodes.items[i].parent);
        pack(&page->text, stacks->nodes.items[i].frame);
    }
    json_put_u64(&page->json, "nodeCount", stacks->nodes.len);
    put_pending_text(page, "nodes");
}

/*
 * For each sample, writes the time since the previous one, the event, the thread, the node, and the
 * period plus 1. A 0 in place of that repeats the previous period.
 */
static void put_samples(struct html_writer *page)
{
    const struct profile *profile = page->profile;
    uint64_t time = profile->timed_samples.len ? profile->timed_samples.items->time : 0;
    uint64_t period = 0;
    vec_each(sample, &profile->timed_samples) {
        /* A damaged file's times may go back. */
        pack(&page->text, max_u64(sample->time, time) - time);
        pack(&page->text, sample->event);
        pack(&page->text, page->threads[sample->node]);
        pack(&page->text, page->flame_nodes[sample->node]);
        pack(&page->text,
             sample->period == period ? 0 : max_u64(sample->period + 1, sample->period));
        time = max_u64(sample->time, time);
        period = sample->period;
    }
    json_put_u64(&page->json, "sampleCount", profile->timed_samples.len);
    put_pending_text(page, "samples");
}

/* Only a '<' can end a script element or start a comment in it, so each is escaped. */
static void add_script_text(struct buf *out, const char *json)
{
    for (const char *next; (next = strchr(json, '<')); json = next + 1) {
        buf_add(out, json, (size_t)(next - json));
        buf_puts(out, "\\u003c");
    }
    buf_puts(out, json);
}

int picture_html(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(html_writer_fini) struct html_writer page = {.profile = profile};
    page.json.out = &page.data;
    TRY(flame_add(&page.flame, profile, &page.flame_nodes));
    stack_table_drop_indices(&page.flame.stacks);
    page.threads = arena_new(&page.flame.arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!page.threads)
        return -ENOMEM;

    json_open_object(&page.json, NULL, JSON_LINES);
    put_origin(&page);
    put_views(&page, event);
    put_functions(&page);
    put_threads(&page);
    put_nodes(&page);
    put_samples(&page);
    json_close_object(&page.json);

    const char *text = embedded_lookup(picture_texts, "report.html");
    const char *mark = text ? strstr(text, DATA_MARK) : NULL;
    if (!mark)
        return -ENOENT;
    buf_add(out, text, (size_t)(mark - text));
    add_script_text(out, buf_text(&page.data));
    buf_puts(out, mark + strlen(DATA_MARK));
    return page.data.failed || out->failed ? -ENOMEM : 0;
}
