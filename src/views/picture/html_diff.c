/* The page of two profiles. Its functions and their changes are those of `tally diff`. */
#include "model/profile/noise.h"
#include "model/profile/summary.h"
#include "views/diff/diff.h"
#include "views/picture/html_writer.h"
#include "views/picture/picture.h"

static void put_side(struct html_writer *page, const struct diff_run *run, int side,
                     const struct profile_noise *noise)
{
    const struct profile *profile = &run->profile;
    struct json *json = &page->json;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_int(json, "event", side);
    html_put_text(page, "input", profile->input);
    html_put_text(page, "name", profile_event_name(profile, run->event));
    json_put_bool(json, "isTime", profile_total(profile, run->event).is_time);
    json_put_bool(json, "isBytes", profile_total(profile, run->event).is_bytes);
    html_put_recording(page, profile);
    summary_event(profile, run->event, &page->text);
    html_put_pending(page, "summary");
    summary_trust(profile, run->event, &page->text);
    html_put_pending(page, "trust");
    json_put_double(json, "perEvent", noise->per_event);
    json_put_double(json, "steady", noise->steady);
    json_close_object(json);
}

/* Writes [function, before, after, noise]. */
static void put_change(struct json *json, uint32_t frame, const struct cost_change *change)
{
    json_open_array(json, NULL, JSON_FLAT);
    json_put_u64(json, NULL, frame);
    json_put_u64(json, NULL, change->periods[BEFORE]);
    json_put_u64(json, NULL, change->periods[AFTER]);
    json_put_double(json, NULL, change->noise);
    json_close_array(json);
}

/* For each distinct stack of a side, writes the side, the node, the period and the samples. */
static size_t pack_weights(struct html_writer *page, const struct diff_run *run, int side,
                           const uint32_t *flame_nodes)
{
    size_t count = 0;
    vec_each(weight, &run->profile.stacks.weights) {
        if (!weight->samples || !profile_includes(&run->profile, run->event, weight->event))
            continue;
        html_pack(page, (uint64_t)side);
        html_pack(page, flame_nodes[weight->node]);
        html_pack(page, weight->period);
        html_pack(page, weight->samples);
        count++;
    }
    return count;
}

static void put_gates(struct html_writer *page, const diff_gate_vec *gates)
{
    json_open_array(&page->json, "gates", JSON_FLAT);
    vec_each(gate, gates) {
        GUARD(buf_fini) struct buf text = {0};
        diff_gate_describe(gate, &text);
        json_open_object(&page->json, NULL, JSON_FLAT);
        html_put_text(page, "text", buf_text(&text));
        json_put_bool(&page->json, "isTripped", gate->is_tripped);
        json_close_object(&page->json);
        page->text.failed |= text.failed;
    }
    json_close_array(&page->json);
}

int picture_html_diff(const struct diff *diff, const diff_gate_vec *gates, struct buf *out)
{
    const struct diff_run *runs[SIDES] = {diff->sides[BEFORE].items, diff->sides[AFTER].items};
    GUARD(html_writer_fini) struct html_writer page = {.flame.by_name = true};
    struct json *json = &page.json;
    const uint32_t *nodes[SIDES];
    for (int side = 0; side < SIDES; side++)
        TRY(flame_add_paired(&page.flame, &runs[side]->profile, runs[side]->keys, &nodes[side]));
    for (size_t frame = 1; frame < page.flame.frames.len; frame++)
        page.flame.frames.items[frame].name = diff->key_names.items[frame - 1];
    html_open(&page);
    struct sampling_noise noise =
        noise_between(&runs[BEFORE]->profile, runs[BEFORE]->event, &runs[AFTER]->profile,
                      runs[AFTER]->event, page.flame.stacks.nodes.len);
    json_open_array(json, "views", JSON_LINES);
    put_side(&page, runs[BEFORE], BEFORE, &noise.before);
    put_side(&page, runs[AFTER], AFTER, &noise.after);
    json_close_array(json);
    put_gates(&page, gates);
    json_open_object(json, "diff", JSON_LINES);
    json_put_bool(json, "inclusive", diff->inclusive);
    json_put_double(json, "deviations", noise.deviations);
    json_open_array(json, "changes", JSON_FLAT);
    put_change(json, FLAME_TOP, &diff->whole);
    vec_each(change, &diff->changes)
        put_change(json, change->key + 1, change);
    json_close_array(json);
    size_t count = 0;
    for (int side = 0; side < SIDES; side++)
        count += pack_weights(&page, runs[side], side, nodes[side]);
    json_put_u64(json, "count", count);
    html_put_pending(&page, "packed");
    json_close_object(json);
    return html_finish(&page, out);
}
