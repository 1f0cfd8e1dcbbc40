/* Writes a timeline as Chrome's trace events, which Perfetto reads. Times are in microseconds. */
#include <stdio.h>

#include "base/escape.h"
#include "base/json.h"
#include "base/unicode.h"
#include "views/export/export.h"
#include "views/tracks/tracks.h"
#include "views/tracks/words.h"

enum {
    MAX_SLICES = 50000, /* of the threads, and again of the path */
    MAX_NAME_BYTES = 120,
    MAX_STACK_BYTES = 400,
};

struct track_id {
    int64_t pid, tid;
};

struct trace_writer {
    const struct timeline *timeline;
    struct tracks tracks;
    struct json json;
    struct buf text, visible;
    int64_t spare_id; /* it and those above are no task's */
    uint64_t flows;
};

static void trace_writer_fini(struct trace_writer *w)
{
    tracks_fini(&w->tracks);
    buf_fini(&w->text);
    buf_fini(&w->visible);
}

/* Writes the contents of `text`, and empties it. Viewers would hide control characters. */
static void put_pending_text(struct trace_writer *w, const char *key)
{
    escape_terminal(&w->visible, buf_text(&w->text));
    json_put_string(&w->json, key, buf_text(&w->visible));
    w->json.out->failed |= w->text.failed || w->visible.failed;
    buf_clear(&w->text);
    buf_clear(&w->visible);
}

static void add_name(struct trace_writer *w, const char *name)
{
    size_t len = unicode_prefix(name, MAX_NAME_BYTES);
    buf_printf(&w->text, "%.*s%s", (int)len, name, name[len] ? "..." : "");
}

static void add_thread(struct trace_writer *w, uint32_t index)
{
    const struct timeline_thread *thread = &w->timeline->threads.items[index];
    buf_printf(&w->text, "%s %d", thread->comm, thread->tid);
}

static struct track_id track_of(const struct trace_writer *w, uint32_t index)
{
    const struct timeline_thread *thread = &w->timeline->threads.items[index];
    return (struct track_id){w->timeline->processes.items[thread->process].pid, thread->tid};
}

static void open_event(struct trace_writer *w, const char *phase, struct track_id track)
{
    json_open_object(&w->json, NULL, JSON_FLAT);
    json_put_string(&w->json, "ph", phase);
    json_put_int(&w->json, "pid", track.pid);
    json_put_int(&w->json, "tid", track.tid);
}

static void put_time(struct trace_writer *w, const char *key, uint64_t ns)
{
    json_put_double(&w->json, key, (double)ns / 1000);
}

static void open_span(struct trace_writer *w, struct track_id track, const char *category,
                      const struct stretch *stretch)
{
    open_event(w, "X", track);
    put_time(w, "ts", stretch->start - w->timeline->start);
    put_time(w, "dur", stretch->end - stretch->start);
    json_put_string(&w->json, "cat", category);
    put_pending_text(w, "name");
    json_open_object(&w->json, "args", JSON_FLAT);
}

static void close_with_args(struct trace_writer *w)
{
    json_close_object(&w->json);
    json_close_object(&w->json);
}

/* Names a process or a thread with the contents of `text`. */
static void put_track_name(struct trace_writer *w, const char *what, struct track_id track)
{
    open_event(w, "M", track);
    json_put_string(&w->json, "name", what);
    json_open_object(&w->json, "args", JSON_FLAT);
    put_pending_text(w, "name");
    close_with_args(w);
}

static void put_track_names(struct trace_writer *w)
{
    const struct timeline *timeline = w->timeline;
    vec_each(process, &timeline->processes) {
        if (!process->in_target)
            continue;
        process_command(process, &w->text);
        put_track_name(w, "process_name", (struct track_id){process->pid, process->pid});
        w->spare_id = process->pid < w->spare_id ? w->spare_id : (int64_t)process->pid + 1;
    }
    for (uint32_t i = 0; i < timeline->threads.len; i++) {
        if (!timeline->threads.items[i].in_target)
            continue;
        struct track_id track = track_of(w, i);
        buf_puts(&w->text, timeline->threads.items[i].comm);
        put_track_name(w, "thread_name", track);
        w->spare_id = track.tid < w->spare_id ? w->spare_id : track.tid + 1;
    }
    struct track_id path = {w->spare_id, w->spare_id};
    buf_puts(&w->text, "Critical path");
    put_track_name(w, "process_name", path);
    buf_puts(&w->text, "Critical path");
    put_track_name(w, "thread_name", path);
    open_event(w, "M", path);
    json_put_string(&w->json, "name", "process_sort_index");
    json_open_object(&w->json, "args", JSON_FLAT);
    json_put_int(&w->json, "sort_index", -1);
    close_with_args(w);
}

/* Innermost first, so that a cut loses the outer frames. A wait's starts at its call site. */
static void put_stack(struct trace_writer *w, const struct stretch *stretch)
{
    const struct profile *profile = &w->timeline->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    uint32_t stack = stretch_stack(w->timeline, stretch);
    uint32_t leaf =
        stretch->wait ? w->timeline->sites.items[stack].node : timeline_node(w->timeline, stack);
    for (uint32_t node = leaf; nodes[node].parent != NO_NODE; node = nodes[node].parent) {
        struct location_info location = profile_leaf(profile, node);
        if (location.in_kernel && node != leaf)
            continue;
        buf_puts(&w->text, node == leaf ? "" : " < ");
        if (w->text.len > MAX_STACK_BYTES) {
            buf_puts(&w->text, "...");
            break;
        }
        add_name(w, location.brief);
    }
    if (w->text.len)
        put_pending_text(w, "stack");
}

static void put_wait(struct trace_writer *w, const struct stretch *stretch)
{
    const struct timeline *timeline = w->timeline;
    const struct wait *wait = stretch->wait;
    json_put_string(&w->json, "kind",
                    wait_kind_name(timeline->sites.items[stretch_stack(timeline, stretch)].kind));
    if (wait->object != TIMELINE_NONE && timeline->objects.items[wait->object]) {
        add_name(w, timeline->objects.items[wait->object]);
        put_pending_text(w, "object");
    }
    struct waker_words words = waker_words_of(wait->waker_kind);
    buf_puts(&w->text, words.before);
    if (wait_has_waker(wait))
        add_thread(w, wait->waker);
    buf_puts(&w->text, words.after);
    put_pending_text(w, "waker");
}

/* "parse" if it is running, and else such as "blocked in parse". */
static void put_stretch(struct trace_writer *w, struct track_id track,
                        const struct stretch *stretch)
{
    const char *state = thread_state_name(stretch->state);
    struct location_info own =
        profile_leaf(&w->timeline->profile, stretch_own_node(w->timeline, stretch));
    if (own.kind != LOCATION_CODE || stretch->state != STATE_RUNNING)
        buf_printf(&w->text, "%s%s", state, own.kind == LOCATION_CODE ? " in " : "");
    if (own.kind == LOCATION_CODE)
        add_name(w, own.brief);
    open_span(w, track, state, stretch);
    if (track.pid == w->spare_id) {
        add_thread(w, stretch->thread);
        put_pending_text(w, "thread");
    }
    put_stack(w, stretch);
    if (stretch->state == STATE_BLOCKED && stretch->wait)
        put_wait(w, stretch);
    close_with_args(w);
}

/* Writes a bin as one span, and returns the slice after it. */
static const struct slice *put_bin(struct trace_writer *w, struct track_id track,
                                   const struct slice *first, const struct slice *end)
{
    uint64_t ns[THREAD_STATES] = {0};
    uint64_t count = 0;
    const struct slice *slice = first;
    for (uint64_t left = first->stretch.end - first->stretch.start; left && slice < end; slice++) {
        ns[slice->stretch.state] += slice->ns;
        count += slice->count;
        left -= min_u64(left, slice->ns);
    }
    buf_puts(&w->text, "short stretches");
    open_span(w, track, "merged", &first->stretch);
    json_put_u64(&w->json, "count", count);
    for (enum thread_state state = 0; state < THREAD_STATES; state++) {
        char key[32];
        snprintf(key, sizeof key, "%s_ns", thread_state_name(state));
        if (ns[state])
            json_put_u64(&w->json, key, ns[state]);
    }
    close_with_args(w);
    return slice;
}

static void put_slices(struct trace_writer *w, const struct track_set *set)
{
    const struct slice *slice = set->slices.items;
    for (const struct slice *end = slice ? slice + set->slices.len : NULL; slice != end;) {
        struct track_id track = set == &w->tracks.path ? (struct track_id){w->spare_id, w->spare_id}
                                                       : track_of(w, slice->stretch.thread);
        if (slice->is_binned)
            slice = put_bin(w, track, slice, end);
        else
            put_stretch(w, track, &slice++->stretch);
    }
}

static void put_flow_end(struct trace_writer *w, const char *phase, const char *name,
                         uint32_t thread, uint64_t time)
{
    open_event(w, phase, track_of(w, thread));
    put_time(w, "ts", time - w->timeline->start);
    json_put_string(&w->json, "cat", "flow");
    json_put_string(&w->json, "name", name);
    json_put_u64(&w->json, "id", w->flows);
    if (*phase == 'f')
        json_put_string(&w->json, "bp", "e");
    json_close_object(&w->json);
}

/* Each end of an arrow binds to the span that encloses it, so it must lie in its thread's life. */
static void put_flow(struct trace_writer *w, const char *name, uint32_t from, uint32_t to,
                     uint64_t time)
{
    const struct timeline_thread *source = &w->timeline->threads.items[from];
    uint64_t left = min_u64(time, source->end);
    if (!source->in_target || !w->timeline->threads.items[to].in_target ||
        left <= max_u64(source->start, w->timeline->start) ||
        time >= min_u64(w->timeline->threads.items[to].end, w->timeline->end))
        return;
    w->flows++;
    put_flow_end(w, "s", name, from, left - 1);
    put_flow_end(w, "f", name, to, time);
}

static void put_flows(struct trace_writer *w)
{
    const struct timeline *timeline = w->timeline;
    for (uint32_t i = 0; i < timeline->threads.len; i++)
        if (timeline->threads.items[i].creator != TIMELINE_NONE)
            put_flow(w, "start", timeline->threads.items[i].creator, i,
                     timeline->threads.items[i].start);
    vec_each(slice, &w->tracks.threads.slices) {
        const struct wait *wait = slice->stretch.wait;
        if (!slice->is_binned && wait && slice->stretch.end == wait->woken && wait_has_waker(wait))
            put_flow(w, wait->waker_kind == WAKER_THREAD ? "wake-up" : "inferred wake-up",
                     wait->waker, slice->stretch.thread, wait->woken);
    }
}

int export_trace(const struct timeline *timeline, struct notes *notes, struct buf *out)
{
    GUARD(trace_writer_fini) struct trace_writer w = {timeline, .json.out = out, .spare_id = 1};
    TRY(tracks_build(&w.tracks, timeline, MAX_SLICES));
    tracks_describe(&w.tracks, &w.text);
    if (w.text.len)
        notes_add(notes, "%s; a merged wait has no arrow", buf_text(&w.text));
    out->failed |= w.text.failed;
    buf_clear(&w.text);

    json_open_object(&w.json, NULL, JSON_LINES);
    json_open_array(&w.json, "traceEvents", JSON_LINES);
    put_track_names(&w);
    put_slices(&w, &w.tracks.path);
    put_slices(&w, &w.tracks.threads);
    put_flows(&w);
    json_close_array(&w.json);
    json_put_string(&w.json, "displayTimeUnit", "ms");
    json_open_object(&w.json, "otherData", JSON_LINES);
    json_put_strings(&w.json, "notes", &notes->lines);
    json_close_object(&w.json);
    json_close_object(&w.json);
    return out->failed || notes->arena.failed ? -ENOMEM : 0;
}
