/*
 * The Firefox Profiler's processed format; its other format has no sample weights. The profiler
 * upgrades this version as it loads it. A track is one thread's samples of one event.
 */
#include "model/profile/summary.h"
#include "views/export/export.h"
#include "views/export/firefox_tables.h"

enum {
    PROCESSED_VERSION = 48,
    GECKO_VERSION = 30, /* the Gecko format of the same release */
};

struct firefox_track {
    const struct label_set *thread;
    uint32_t event;
    uint32_t first, last; /* indices in the profile's timed samples */
    uint32_t repeat;      /* how many earlier tracks have its tid */
};

struct firefox_writer {
    const struct profile *profile;
    uint32_t event;
    struct json json;
    struct arena arena;
    VEC(struct firefox_track) tracks;
    uint32_t *next;           /* for each timed sample, the next of its track */
    struct map main_tracks;   /* by pid */
    struct string_table libs; /* their paths */
    bool several_events;
};

static double milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / NS_PER_MS;
}

/* The profiler draws its activity graph from these, and chooses which threads to show. */
static void put_cpu_times(struct firefox_writer *writer, const struct firefox_track *track)
{
    json_open_array(&writer->json, "threadCPUDelta", JSON_FLAT);
    for (uint32_t i = track->first; i != FIREFOX_NONE; i = writer->next[i]) {
        const struct timed_sample *sample = &writer->profile->timed_samples.items[i];
        bool on_cpu = writer->profile->events.items[sample->event].role <= ROLE_ON_CPU;
        json_put_u64(&writer->json, NULL, on_cpu ? sample->period : 0);
    }
    json_close_array(&writer->json);
}

static void put_samples(struct firefox_writer *writer, const struct firefox_tables *t,
                        const struct firefox_track *track, size_t count)
{
    const struct timed_sample *timed_samples = writer->profile->timed_samples.items;
    uint64_t start = writer->profile->first_time;
    bool is_time = writer->profile->events.items[track->event].is_time;
    bool is_bytes = writer->profile->events.items[track->event].is_bytes;
    struct json *json = &writer->json;
    firefox_open_table(json, "samples", count);
    json_put_string(json, "weightType", is_time ? "tracing-ms" : is_bytes ? "bytes" : "samples");
    json_open_array(json, "stack", JSON_FLAT);
    for (uint32_t i = track->first; i != FIREFOX_NONE; i = writer->next[i])
        firefox_put_index(json, map_get(&t->by_node, timed_samples[i].node));
    json_close_array(json);
    json_open_array(json, "time", JSON_FLAT);
    uint64_t time = start; /* the profiler bisects, so a damaged file's times must not go back */
    for (uint32_t i = track->first; i != FIREFOX_NONE; i = writer->next[i]) {
        time = max_u64(time, timed_samples[i].time);
        json_put_double(json, NULL, milliseconds(time - start));
    }
    json_close_array(json);
    json_open_array(json, "weight", JSON_FLAT);
    for (uint32_t i = track->first; i != FIREFOX_NONE; i = writer->next[i])
        if (is_time)
            json_put_double(json, NULL, milliseconds(timed_samples[i].period));
        else
            json_put_u64(json, NULL, timed_samples[i].period);
    json_close_array(json);
    if (is_time)
        put_cpu_times(writer, track);
    json_close_object(json);
}

static void put_identity(struct firefox_writer *writer, const struct firefox_track *track)
{
    const struct label_set *thread = track->thread;
    uint32_t main_index = map_get(&writer->main_tracks, (uint32_t)thread->pid);
    const struct firefox_track *main =
        main_index == MAP_NONE ? NULL : &writer->tracks.items[main_index];
    struct json *json = &writer->json;
    json_put_string(json, "name",
                    writer->several_events
                        ? arena_printf(&writer->arena, "%s (%s)", thread->comm,
                                       profile_event_name(writer->profile, track->event))
                        : thread->comm);
    if (main)
        json_put_string(json, "processName", main->thread->comm);
    json_put_bool(json, "isMainThread", main == track);
    json_put_string(json, "pid", arena_printf(&writer->arena, "%d", thread->pid));
    if (track->repeat)
        json_put_string(json, "tid",
                        arena_printf(&writer->arena, "%d.%u", thread->tid, track->repeat));
    else
        json_put_int(json, "tid", thread->tid);
    json_put_string(json, "processType", "default");
    json_put_u64(json, "processStartupTime", 0);
    json_put_string(json, "processShutdownTime", NULL);
    json_put_u64(json, "registerTime", 0);
    json_put_string(json, "unregisterTime", NULL);
}

static int put_track(struct firefox_writer *writer, const struct firefox_track *track)
{
    GUARD(firefox_tables_fini) struct firefox_tables t = {writer->profile, &writer->libs};
    size_t count = 0;
    for (uint32_t i = track->first; i != FIREFOX_NONE; i = writer->next[i], count++)
        TRY(firefox_add_stack(&t, writer->profile->timed_samples.items[i].node));
    json_open_object(&writer->json, NULL, JSON_LINES);
    put_identity(writer, track);
    put_samples(writer, &t, track, count);
    TRY(firefox_put_tables(&writer->json, &t));
    json_close_object(&writer->json);
    return 0;
}

/* A process has one main track: its main thread's, for the chosen event, under its last name. */
static int add_track(struct firefox_writer *writer, struct map *repeats, struct firefox_track track)
{
    uint32_t pid = (uint32_t)track.thread->pid;
    uint32_t tid = (uint32_t)track.thread->tid;
    track.repeat = map_get(repeats, tid) + 1; /* MAP_NONE wraps to 0 */
    TRY(map_put(repeats, tid, track.repeat));
    if (pid == tid &&
        (track.event == writer->event || map_get(&writer->main_tracks, pid) == MAP_NONE))
        TRY(map_put(&writer->main_tracks, pid, (uint32_t)writer->tracks.len));
    writer->several_events |= track.event != writer->event;
    return vec_push(&writer->tracks, track);
}

static int find_tracks(struct firefox_writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct stack_node *nodes = profile->stacks.nodes.items;
    GUARD(map_fini) struct map index = {0};
    GUARD(map_fini) struct map repeats = {0};
    uint32_t *roots = arena_new(&writer->arena, uint32_t, profile->stacks.nodes.len + 1);
    writer->next = arena_new(&writer->arena, uint32_t, profile->timed_samples.len + 1);
    if (!roots || !writer->next)
        return -ENOMEM;
    for (size_t i = 0; i < profile->stacks.nodes.len; i++)
        roots[i] = nodes[i].parent == NO_NODE ? nodes[i].frame : roots[nodes[i].parent];
    bool is_wall = profile_is_wall(profile);
    for (uint32_t i = 0; i < profile->timed_samples.len; i++) {
        uint32_t root = roots[profile->timed_samples.items[i].node];
        uint32_t event = is_wall ? 0 : profile->timed_samples.items[i].event;
        uint64_t key = (uint64_t)event << 32 | root;
        uint32_t found = map_get(&index, key);
        writer->next[i] = FIREFOX_NONE;
        if (found == MAP_NONE) {
            TRY(map_put(&index, key, (uint32_t)writer->tracks.len));
            TRY(add_track(
                writer, &repeats,
                (struct firefox_track){profile_location(profile, root).labels, event, i, i}));
        } else {
            writer->next[writer->tracks.items[found].last] = i;
            writer->tracks.items[found].last = i;
        }
    }
    return 0;
}

static void put_info_entry(struct json *json, const char *label, const char *text)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "label", label);
    json_put_string(json, "format", "string");
    json_put_string(json, "value", text);
    json_close_object(json);
}

/* The profiler shows these in its Profile Info panel. */
static void put_info(struct firefox_writer *writer)
{
    GUARD(buf_fini) struct buf trust = {0};
    struct json *json = &writer->json;
    if (writer->event < writer->profile->events.len)
        summary_trust(writer->profile, writer->event, &trust);
    json_open_array(json, "extra", JSON_LINES);
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "label", "tally");
    json_open_array(json, "entries", JSON_LINES);
    put_info_entry(json, "Trust", buf_text(&trust));
    json->out->failed |= trust.failed;
    vec_each(note, &writer->profile->notes.lines)
        put_info_entry(json, "Note", *note);
    if (writer->profile->damage)
        put_info_entry(json, "Warning", writer->profile->damage);
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
}

static void put_meta(struct firefox_writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct event_total *total =
        writer->event < profile->events.len ? &profile->events.items[writer->event] : NULL;
    uint64_t interval =
        total && total->is_time && total->samples ? total->period / total->samples : 0;
    struct json *json = &writer->json;
    json_open_object(json, "meta", JSON_LINES);
    json_put_u64(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_put_u64(json, "version", GECKO_VERSION);
    json_put_string(json, "product", profile->command[0] ? profile->command : "tally");
    json_put_string(json, "importedFrom", "tally " TALLY_VERSION);
    json_put_string(json, "oscpu", arena_printf(&writer->arena, "Linux %s", profile->release));
    json_put_string(json, "abi", profile->arch);
    json_put_double(json, "interval", interval ? milliseconds(interval) : 1);
    json_put_u64(json, "startTime", 0);
    json_put_u64(json, "processType", 0);
    json_put_u64(json, "stackwalk", 1);
    json_put_bool(json, "symbolicated", true);
    json_put_bool(json, "symbolicationNotSupported", true);
    json_put_bool(json, "usesOnlyOneStackType", true);
    json_put_bool(json, "sourceCodeIsNotOnSearchfox", true);
    json_open_object(json, "sampleUnits", JSON_FLAT);
    json_put_string(json, "time", "ms");
    json_put_string(json, "eventDelay", "ms");
    json_put_string(json, "threadCPUDelta", "ns");
    json_close_object(json);
    firefox_put_constant(json, "markerSchema", "", 0);
    firefox_put_categories(json);
    put_info(writer);
    if (writer->several_events) {
        json_open_array(json, "initialVisibleThreads", JSON_FLAT);
        for (uint32_t i = 0; i < writer->tracks.len; i++)
            if (writer->tracks.items[i].event == writer->event)
                firefox_put_index(json, i);
        json_close_array(json);
    }
    json_close_object(json);
}

static void firefox_writer_fini(struct firefox_writer *writer)
{
    arena_fini(&writer->arena);
    vec_fini(&writer->tracks);
    map_fini(&writer->main_tracks);
    string_table_fini(&writer->libs);
}

int export_firefox(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(firefox_writer_fini) struct firefox_writer writer = {profile, event, {out}};
    TRY(find_tracks(&writer));
    json_open_object(&writer.json, NULL, JSON_LINES);
    put_meta(&writer);
    json_open_array(&writer.json, "threads", JSON_LINES);
    vec_each(track, &writer.tracks)
        TRY(writer.several_events && out->len > LIMIT_REPORT ? -EFBIG : put_track(&writer, track));
    json_close_array(&writer.json);
    firefox_put_libs(&writer.json, &writer.libs, profile->arch);
    json_close_object(&writer.json);
    return out->failed || writer.arena.failed || writer.libs.failed ? -ENOMEM : 0;
}
