/*
 * The Firefox Profiler's processed format, which alone of its two has weights. The profiler
 * upgrades this version as it loads it. A track is one thread's samples of one event.
 */
#include "base/json.h"
#include "export/export.h"
#include "export/strings.h"
#include "profile/summary.h"

enum {
    PROCESSED_VERSION = 48,
    GECKO_VERSION = 30, /* the one that went with it */
};

#define NONE UINT32_MAX

enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
    CATEGORY_PREEMPTED,
};

struct track {
    const struct function *thread;
    uint32_t event;
    uint32_t first, last; /* of its moments */
    uint32_t repeat;      /* how many earlier tracks have its tid */
};

struct exporter {
    const struct profile *profile;
    uint32_t event;
    struct json json;
    struct arena arena;
    VEC(struct track) tracks;
    uint32_t *next;         /* for each moment, the next of its track */
    struct map main_tracks; /* by pid */
    struct strings libs;    /* their paths */
    bool several_events;
};

struct stack_row {
    uint32_t prefix, frame, category;
};

struct frame_row {
    uint32_t func, category, line;
};

struct func_row {
    uint32_t name, resource, file;
};

struct resource_row {
    uint32_t lib, name;
};

/* The tables of one track. Every column that is not constant is a uint32_t of a row. */
struct tables {
    struct strings strings;
    struct map by_node, by_function, by_name, by_lib;
    VEC(struct stack_row) stacks;
    VEC(struct frame_row) frames;
    VEC(struct func_row) funcs;
    VEC(struct resource_row) resources;
    VEC(uint32_t) path; /* nodes that wait for their parents */
};

static void tables_fini(struct tables *t)
{
    strings_fini(&t->strings);
    map_fini(&t->by_node);
    map_fini(&t->by_function);
    map_fini(&t->by_name);
    map_fini(&t->by_lib);
    vec_fini(&t->stacks);
    vec_fini(&t->frames);
    vec_fini(&t->funcs);
    vec_fini(&t->resources);
    vec_fini(&t->path);
}

static enum category category_of(const struct function *function)
{
    if (function->kind == FUNCTION_CODE)
        return function->in_kernel ? CATEGORY_KERNEL : CATEGORY_USER;
    if (streq(function->name, "[waiting]"))
        return CATEGORY_WAITING;
    return streq(function->name, "[preempted]") ? CATEGORY_PREEMPTED : CATEGORY_OTHER;
}

static int find_resource(struct exporter *e, struct tables *t, const struct function *function,
                         uint32_t *row)
{
    *row = NONE;
    if (!function->path[0])
        return 0;
    uint32_t lib = strings_intern(&e->libs, function->path);
    if ((*row = map_get(&t->by_lib, lib)) != MAP_NONE)
        return 0;
    *row = (uint32_t)t->resources.len;
    TRY(vec_push(&t->resources,
                 (struct resource_row){lib, strings_intern(&t->strings, function->file)}));
    return map_put(&t->by_lib, lib, *row);
}

/* A profile may have a function for each source line; here those are frames of one function. */
static int find_frame(struct exporter *e, struct tables *t, uint32_t index, uint32_t *row)
{
    if ((*row = map_get(&t->by_function, index)) != MAP_NONE)
        return 0;
    const struct function *function = &e->profile->functions.items[index];
    struct func_row func = {
        .name = strings_intern(&t->strings, function->name),
        .file = function->source ? strings_intern(&t->strings, function->source) : NONE,
    };
    TRY(find_resource(e, t, function, &func.resource));
    uint64_t key = (uint64_t)func.name << 32 | func.resource;
    struct frame_row frame = {map_get(&t->by_name, key), category_of(function), NONE};
    if (frame.func == MAP_NONE) {
        frame.func = (uint32_t)t->funcs.len;
        TRY(vec_push(&t->funcs, func));
        TRY(map_put(&t->by_name, key, frame.func));
    }
    /* A function has one file, so a line of another would point at the wrong text. */
    if (function->line && t->funcs.items[frame.func].file == func.file)
        frame.line = function->line;
    *row = (uint32_t)t->frames.len;
    TRY(vec_push(&t->frames, frame));
    return map_put(&t->by_function, index, *row);
}

/* Adds the node's stack, parents first. Its root is the thread, which is no frame. */
static int add_stack(struct exporter *e, struct tables *t, uint32_t node)
{
    const struct node *nodes = e->profile->stacks.nodes.items;
    for (; nodes[node].parent != NO_NODE && map_get(&t->by_node, node) == MAP_NONE;
         node = nodes[node].parent)
        TRY(vec_push(&t->path, node));
    while (t->path.len) {
        node = t->path.items[--t->path.len];
        struct stack_row stack = {
            .prefix = map_get(&t->by_node, nodes[node].parent),
            .category = category_of(&e->profile->functions.items[nodes[node].frame]),
        };
        TRY(find_frame(e, t, nodes[node].frame, &stack.frame));
        TRY(map_put(&t->by_node, node, (uint32_t)t->stacks.len));
        TRY(vec_push(&t->stacks, stack));
    }
    return 0;
}

static void put_index(struct json *json, uint32_t index)
{
    if (index == NONE)
        json_put_string(json, NULL, NULL);
    else
        json_put_u64(json, NULL, index);
}

#define put_column(json, key, rows, member)    \
    do {                                       \
        json_open_array(json, key, JSON_FLAT); \
        vec_each(row, rows)                    \
            put_index(json, row->member);      \
        json_close_array(json);                \
    } while (0)

/* A column that holds one JSON value throughout. */
static void put_constant(struct json *json, const char *key, const char *value, size_t count)
{
    json_open_array(json, key, JSON_FLAT);
    for (size_t i = 0; i < count; i++) {
        buf_puts(json->out, i ? "," : "");
        buf_puts(json->out, value);
    }
    json_close_array(json);
}

static void open_table(struct json *json, const char *key, size_t length)
{
    json_open_object(json, key, JSON_FLAT);
    json_put_u64(json, "length", length);
}

static void put_stacks(struct json *json, const struct tables *t)
{
    open_table(json, "stackTable", t->stacks.len);
    put_column(json, "prefix", &t->stacks, prefix);
    put_column(json, "frame", &t->stacks, frame);
    put_column(json, "category", &t->stacks, category);
    put_constant(json, "subcategory", "0", t->stacks.len);
    json_close_object(json);
}

static void put_frames(struct json *json, const struct tables *t)
{
    size_t count = t->frames.len;
    open_table(json, "frameTable", count);
    put_column(json, "func", &t->frames, func);
    put_column(json, "category", &t->frames, category);
    put_column(json, "line", &t->frames, line);
    put_constant(json, "address", "-1", count);
    put_constant(json, "inlineDepth", "0", count);
    put_constant(json, "subcategory", "0", count);
    put_constant(json, "nativeSymbol", "null", count);
    put_constant(json, "innerWindowID", "null", count);
    put_constant(json, "implementation", "null", count);
    put_constant(json, "column", "null", count);
    json_close_object(json);
}

static void put_functions(struct json *json, const struct tables *t)
{
    size_t count = t->funcs.len;
    open_table(json, "funcTable", count);
    put_column(json, "name", &t->funcs, name);
    put_column(json, "fileName", &t->funcs, file);
    json_open_array(json, "resource", JSON_FLAT);
    vec_each(func, &t->funcs)
        json_put_int(json, NULL, (int32_t)func->resource); /* here none is -1 */
    json_close_array(json);
    put_constant(json, "isJS", "false", count);
    put_constant(json, "relevantForJS", "false", count);
    put_constant(json, "lineNumber", "null", count);
    put_constant(json, "columnNumber", "null", count);
    json_close_object(json);
}

static void put_resources(struct json *json, const struct tables *t)
{
    open_table(json, "resourceTable", t->resources.len);
    put_column(json, "lib", &t->resources, lib);
    put_column(json, "name", &t->resources, name);
    put_constant(json, "host", "null", t->resources.len);
    put_constant(json, "type", "1", t->resources.len); /* a library */
    json_close_object(json);
}

static void put_unused_tables(struct json *json)
{
    static const char markers[][12] = {"data", "name", "startTime", "endTime", "phase", "category"};
    static const char symbols[][16] = {"libIndex", "address", "name", "functionSize"};
    open_table(json, "markers", 0);
    array_each(column, markers)
        put_constant(json, *column, "", 0);
    json_close_object(json);
    open_table(json, "nativeSymbols", 0);
    array_each(column, symbols)
        put_constant(json, *column, "", 0);
    json_close_object(json);
    put_constant(json, "pausedRanges", "", 0);
}

static double milliseconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / NS_PER_MS;
}

/* The profiler's graph of activity, and its choice of the threads to show, come from these. */
static void put_cpu_times(struct exporter *e, const struct track *track)
{
    json_open_array(&e->json, "threadCPUDelta", JSON_FLAT);
    for (uint32_t i = track->first; i != NONE; i = e->next[i]) {
        const struct moment *moment = &e->profile->moments.items[i];
        bool on_cpu = e->profile->events.items[moment->event].role <= ROLE_ON_CPU;
        json_put_u64(&e->json, NULL, on_cpu ? moment->period : 0);
    }
    json_close_array(&e->json);
}

static void put_samples(struct exporter *e, const struct tables *t, const struct track *track,
                        size_t count)
{
    const struct moment *moments = e->profile->moments.items;
    uint64_t start = e->profile->first_time;
    bool is_time = e->profile->events.items[track->event].is_time;
    struct json *json = &e->json;
    open_table(json, "samples", count);
    json_put_string(json, "weightType", is_time ? "tracing-ms" : "samples");
    json_open_array(json, "stack", JSON_FLAT);
    for (uint32_t i = track->first; i != NONE; i = e->next[i])
        put_index(json, map_get(&t->by_node, moments[i].node));
    json_close_array(json);
    json_open_array(json, "time", JSON_FLAT);
    uint64_t time = start; /* the profiler bisects, so a damaged file's times must not go back */
    for (uint32_t i = track->first; i != NONE; i = e->next[i]) {
        time = max_u64(time, moments[i].time);
        json_put_double(json, NULL, milliseconds(time - start));
    }
    json_close_array(json);
    json_open_array(json, "weight", JSON_FLAT);
    for (uint32_t i = track->first; i != NONE; i = e->next[i])
        if (is_time)
            json_put_double(json, NULL, milliseconds(moments[i].period));
        else
            json_put_u64(json, NULL, moments[i].period);
    json_close_array(json);
    if (is_time)
        put_cpu_times(e, track);
    json_close_object(json);
}

static void put_identity(struct exporter *e, const struct track *track)
{
    const struct function *thread = track->thread;
    uint32_t main_index = map_get(&e->main_tracks, (uint32_t)thread->pid);
    const struct track *main = main_index == MAP_NONE ? NULL : &e->tracks.items[main_index];
    struct json *json = &e->json;
    json_put_string(json, "name",
                    e->several_events ? arena_printf(&e->arena, "%s (%s)", thread->name,
                                                     profile_event_name(e->profile, track->event))
                                      : thread->name);
    if (main)
        json_put_string(json, "processName", main->thread->name);
    json_put_bool(json, "isMainThread", main == track);
    json_put_string(json, "pid", arena_printf(&e->arena, "%d", thread->pid));
    if (track->repeat)
        json_put_string(json, "tid", arena_printf(&e->arena, "%d.%u", thread->tid, track->repeat));
    else
        json_put_int(json, "tid", thread->tid);
    json_put_string(json, "processType", "default");
    json_put_u64(json, "processStartupTime", 0);
    json_put_string(json, "processShutdownTime", NULL);
    json_put_u64(json, "registerTime", 0);
    json_put_string(json, "unregisterTime", NULL);
}

static int put_track(struct exporter *e, const struct track *track)
{
    GUARD(tables_fini) struct tables t = {0};
    size_t count = 0;
    for (uint32_t i = track->first; i != NONE; i = e->next[i], count++)
        TRY(add_stack(e, &t, e->profile->moments.items[i].node));
    json_open_object(&e->json, NULL, JSON_LINES);
    put_identity(e, track);
    put_samples(e, &t, track, count);
    put_stacks(&e->json, &t);
    put_frames(&e->json, &t);
    put_functions(&e->json, &t);
    put_resources(&e->json, &t);
    put_unused_tables(&e->json);
    json_put_strings(&e->json, "stringArray", &t.strings.texts);
    json_close_object(&e->json);
    return t.strings.failed ? -ENOMEM : 0;
}

/* A process shows one main thread: the one of the chosen event, under its last name. */
static int add_track(struct exporter *e, struct map *repeats, struct track track)
{
    uint32_t pid = (uint32_t)track.thread->pid;
    uint32_t tid = (uint32_t)track.thread->tid;
    track.repeat = map_get(repeats, tid) + 1; /* MAP_NONE wraps to 0 */
    TRY(map_put(repeats, tid, track.repeat));
    if (pid == tid && (track.event == e->event || map_get(&e->main_tracks, pid) == MAP_NONE))
        TRY(map_put(&e->main_tracks, pid, (uint32_t)e->tracks.len));
    e->several_events |= track.event != e->event;
    return vec_push(&e->tracks, track);
}

static int find_tracks(struct exporter *e)
{
    const struct profile *profile = e->profile;
    const struct node *nodes = profile->stacks.nodes.items;
    GUARD(map_fini) struct map index = {0};
    GUARD(map_fini) struct map repeats = {0};
    uint32_t *roots = arena_new(&e->arena, uint32_t, profile->stacks.nodes.len + 1);
    e->next = arena_new(&e->arena, uint32_t, profile->moments.len + 1);
    if (!roots || !e->next)
        return -ENOMEM;
    for (size_t i = 0; i < profile->stacks.nodes.len; i++)
        roots[i] = nodes[i].parent == NO_NODE ? nodes[i].frame : roots[nodes[i].parent];
    bool is_wall = profile_is_wall(profile);
    for (uint32_t i = 0; i < profile->moments.len; i++) {
        uint32_t root = roots[profile->moments.items[i].node];
        uint32_t event = is_wall ? 0 : profile->moments.items[i].event;
        uint64_t key = (uint64_t)event << 32 | root;
        uint32_t found = map_get(&index, key);
        e->next[i] = NONE;
        if (found == MAP_NONE) {
            TRY(map_put(&index, key, (uint32_t)e->tracks.len));
            TRY(add_track(e, &repeats,
                          (struct track){&profile->functions.items[root], event, i, i}));
        } else {
            e->next[e->tracks.items[found].last] = i;
            e->tracks.items[found].last = i;
        }
    }
    return 0;
}

static void put_categories(struct json *json)
{
    static const char categories[][2][12] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},
        [CATEGORY_WAITING] = {"Waiting", "transparent"},
        [CATEGORY_PREEMPTED] = {"Preempted", "red"},
    };
    json_open_array(json, "categories", JSON_LINES);
    array_each(category, categories) {
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "name", (*category)[0]);
        json_put_string(json, "color", (*category)[1]);
        put_constant(json, "subcategories", "\"Other\"", 1);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_remark(struct json *json, const char *label, const char *text)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "label", label);
    json_put_string(json, "format", "string");
    json_put_string(json, "value", text);
    json_close_object(json);
}

/* The profiler shows these in its panel of information. */
static void put_remarks(struct exporter *e)
{
    GUARD(buf_fini) struct buf trust = {0};
    struct json *json = &e->json;
    if (e->event < e->profile->events.len)
        summary_trust(e->profile, e->event, &trust);
    json_open_array(json, "extra", JSON_LINES);
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "label", "tally");
    json_open_array(json, "entries", JSON_LINES);
    put_remark(json, "Trust", buf_text(&trust));
    vec_each(note, &e->profile->notes.lines)
        put_remark(json, "Note", *note);
    if (e->profile->damage)
        put_remark(json, "Warning", e->profile->damage);
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
}

static void put_meta(struct exporter *e)
{
    const struct profile *profile = e->profile;
    const struct event_total *total =
        e->event < profile->events.len ? &profile->events.items[e->event] : NULL;
    uint64_t interval =
        total && total->is_time && total->samples ? total->period / total->samples : 0;
    struct json *json = &e->json;
    json_open_object(json, "meta", JSON_LINES);
    json_put_u64(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_put_u64(json, "version", GECKO_VERSION);
    json_put_string(json, "product", profile->command[0] ? profile->command : "tally");
    json_put_string(json, "importedFrom", "tally " TALLY_VERSION);
    json_put_string(json, "oscpu", arena_printf(&e->arena, "Linux %s", profile->release));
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
    put_constant(json, "markerSchema", "", 0);
    put_categories(json);
    put_remarks(e);
    if (e->several_events) {
        json_open_array(json, "initialVisibleThreads", JSON_FLAT);
        for (uint32_t i = 0; i < e->tracks.len; i++)
            if (e->tracks.items[i].event == e->event)
                put_index(json, i);
        json_close_array(json);
    }
    json_close_object(json);
}

static void put_libs(struct exporter *e)
{
    struct json *json = &e->json;
    json_open_array(json, "libs", JSON_LINES);
    vec_each(path, &e->libs.texts) {
        const char *slash = strrchr(*path, '/');
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "name", slash ? slash + 1 : *path);
        json_put_string(json, "debugName", slash ? slash + 1 : *path);
        json_put_string(json, "path", *path);
        json_put_string(json, "debugPath", *path);
        json_put_string(json, "arch", e->profile->arch);
        json_put_string(json, "breakpadId", "");
        json_put_string(json, "codeId", NULL);
        json_close_object(json);
    }
    json_close_array(json);
}

static void exporter_fini(struct exporter *e)
{
    arena_fini(&e->arena);
    vec_fini(&e->tracks);
    map_fini(&e->main_tracks);
    strings_fini(&e->libs);
}

int export_firefox(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(exporter_fini) struct exporter e = {profile, event, {out}};
    TRY(find_tracks(&e));
    json_open_object(&e.json, NULL, JSON_LINES);
    put_meta(&e);
    json_open_array(&e.json, "threads", JSON_LINES);
    vec_each(track, &e.tracks)
        TRY(put_track(&e, track));
    json_close_array(&e.json);
    put_libs(&e);
    json_close_object(&e.json);
    return out->failed || e.arena.failed || e.libs.failed ? -ENOMEM : 0;
}
