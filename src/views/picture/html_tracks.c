/* The page of a timeline. page/tracks.js reads its slices. */
#include "views/picture/html_writer.h"
#include "views/picture/picture.h"
#include "views/tracks/tracks.h"
#include "views/tracks/words.h"

enum {
    MAX_SLICES = 100000, /* of the threads, and again of the path */
};

/* The profile's node for each slice of a set. */
typedef VEC(uint32_t) node_vec;

static void node_vec_fini(node_vec *nodes)
{
    vec_fini(nodes);
}

static int find_nodes(struct timeline *timeline, const struct track_set *set, node_vec *nodes)
{
    vec_each(slice, &set->slices) {
        uint32_t node;
        TRY(timeline_marked_node(timeline, &slice->stretch, &node));
        TRY(vec_push(nodes, node));
    }
    return 0;
}

static void put_answer(struct html_writer *page, const char *answer)
{
    json_open_array(&page->json, "answer", JSON_FLAT);
    while (*answer) {
        size_t len = strcspn(answer, "\n");
        buf_add(&page->text, answer, len);
        html_put_pending(page, NULL);
        answer += len + (answer[len] == '\n');
    }
    json_close_array(&page->json);
}

static void put_view(struct html_writer *page, bool is_attached, const char *answer)
{
    struct json *json = &page->json;
    json_open_array(json, "views", JSON_FLAT);
    json_open_object(json, NULL, JSON_FLAT);
    json_put_u64(json, "event", 0);
    json_put_string(json, "name", "critical path");
    json_put_bool(json, "isTime", true);
    json_put_bool(json, "isWall", true);
    json_put_bool(json, "isPath", true);
    buf_add(&page->text, answer, strcspn(answer, "\n"));
    html_put_pending(page, "summary");
    json_put_string(
        json, "trust",
        is_attached
            ? ""
            : "The critical path is the chain of work and waits that set the elapsed time.");
    json_close_object(json);
    json_close_array(json);
}

/* Each is [name, pid, tid, process, entry point]. */
static void put_threads(struct html_writer *page, const struct time_summary *summary)
{
    const struct timeline *timeline = summary->timeline;
    json_open_array(&page->json, "threads", JSON_FLAT);
    vec_each(thread, &timeline->threads) {
        json_open_array(&page->json, NULL, JSON_FLAT);
        html_put_text(page, NULL, thread->comm);
        json_put_int(&page->json, NULL, timeline->processes.items[thread->process].pid);
        json_put_int(&page->json, NULL, thread->tid);
        json_put_u64(&page->json, NULL, thread->process);
        html_put_text(page, NULL, summary->threads.items[thread - timeline->threads.items].entry);
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/* Each is [pid, command, label]. */
static void put_processes(struct html_writer *page, const struct timeline *timeline)
{
    json_open_array(&page->json, "processes", JSON_FLAT);
    vec_each(process, &timeline->processes) {
        json_open_array(&page->json, NULL, JSON_FLAT);
        json_put_int(&page->json, NULL, process->pid);
        process_command(process, &page->text);
        html_put_pending(page, NULL);
        process_label(process, &page->text);
        html_put_pending(page, NULL);
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/* The texts that the slices' numbers stand for. */
static void put_words(struct html_writer *page, const struct timeline *timeline)
{
    struct json *json = &page->json;
    json_open_array(json, "objects", JSON_FLAT);
    vec_each(object, &timeline->objects)
        html_put_text(page, NULL, *object ?: "");
    json_close_array(json);
    json_open_array(json, "waitKinds", JSON_FLAT);
    for (enum wait_kind kind = 0; kind <= WAIT_OTHER; kind++)
        json_put_string(json, NULL, wait_kind_name(kind));
    json_close_array(json);
    json_open_array(json, "wakerKinds", JSON_FLAT);
    for (enum waker_kind kind = 0; kind <= WAKER_HANDOFF; kind++) {
        json_open_array(json, NULL, JSON_FLAT);
        json_put_string(json, NULL, waker_words_of(kind).before);
        json_put_string(json, NULL, waker_words_of(kind).after);
        json_close_array(json);
    }
    json_close_array(json);
}

static void pack_slice(struct html_writer *page, const struct timeline *timeline,
                       const struct slice *slice, uint32_t node)
{
    const struct stretch *stretch = &slice->stretch;
    const struct wait *wait = stretch->wait;
    uint64_t length = stretch->end - stretch->start;
    const uint64_t numbers[] = {
        stretch->thread,
        stretch->start - timeline->start,
        length,
        length - slice->ns,
        slice->count,
        stretch->state,
        page->flame_nodes[node],
        page->flame_nodes[stretch_own_node(timeline, stretch)],
        timeline->sites.items[stretch_stack(timeline, stretch)].kind,
        wait ? wait->waker_kind : WAKER_NONE,
        wait && wait_has_waker(wait) ? wait->waker + 1 : 0,
        wait && wait->object != TIMELINE_NONE ? wait->object + 1 : 0,
    };
    array_each(number, numbers)
        html_pack(page, *number);
}

static void put_slices(struct html_writer *page, const char *key, const struct timeline *timeline,
                       const struct track_set *set, const node_vec *nodes)
{
    json_open_object(&page->json, key, JSON_FLAT);
    for (size_t i = 0; i < nodes->len; i++)
        pack_slice(page, timeline, &set->slices.items[i], nodes->items[i]);
    json_put_u64(&page->json, "count", nodes->len);
    html_put_pending(page, "packed");
    json_close_object(&page->json);
}

int picture_html_timeline(struct timeline *timeline, const struct time_summary *summary,
                          const char *answer, struct buf *out)
{
    GUARD(tracks_fini) struct tracks tracks = {0};
    GUARD(node_vec_fini) node_vec of_threads = {0};
    GUARD(node_vec_fini) node_vec of_path = {0};
    TRY(tracks_build(&tracks, timeline, MAX_SLICES));
    TRY(find_nodes(timeline, &tracks.threads, &of_threads));
    TRY(find_nodes(timeline, &tracks.path, &of_path));
    GUARD(buf_fini) struct buf merged = {0};
    tracks_describe(&tracks, &merged);
    if (merged.len)
        notes_add(&timeline->profile.notes, "%s", buf_text(&merged));
    if (merged.failed || timeline->profile.notes.arena.failed)
        return -ENOMEM;

    GUARD(html_writer_fini) struct html_writer page = {0};
    TRY(html_begin(&page, &timeline->profile));
    put_answer(&page, answer);
    put_view(&page, timeline->command == TIMELINE_NONE, answer);
    put_threads(&page, summary);
    json_open_object(&page.json, "tracks", JSON_LINES);
    json_put_u64(&page.json, "elapsed", timeline->end - timeline->start);
    put_processes(&page, timeline);
    put_words(&page, timeline);
    put_slices(&page, "threads", timeline, &tracks.threads, &of_threads);
    put_slices(&page, "path", timeline, &tracks.path, &of_path);
    json_close_object(&page.json);
    return html_finish(&page, out);
}
