#include "views/export/firefox_tables.h"

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_WAITING,
    CATEGORY_PREEMPTED,
};

/* These are the tables' rows. They hold only the columns that are not constant. */
struct firefox_stack {
    uint32_t prefix, frame, category;
};

struct firefox_frame {
    uint32_t func, category, line;
};

struct firefox_func {
    uint32_t name, resource, file;
    bool of_runtime;
};

struct firefox_resource {
    uint32_t lib, name;
};

void firefox_tables_fini(struct firefox_tables *t)
{
    string_table_fini(&t->strings);
    map_fini(&t->by_node);
    map_fini(&t->by_location);
    map_fini(&t->by_name);
    map_fini(&t->by_lib);
    vec_fini(&t->stacks);
    vec_fini(&t->frames);
    vec_fini(&t->funcs);
    vec_fini(&t->resources);
    vec_fini(&t->path);
}

static enum firefox_category category_of(struct location_info location)
{
    switch (location.kind) {
    case LOCATION_CODE:
        return location.in_kernel ? CATEGORY_KERNEL : CATEGORY_USER;
    case LOCATION_WAITING:
        return CATEGORY_WAITING;
    case LOCATION_PREEMPTED:
        return CATEGORY_PREEMPTED;
    default:
        return CATEGORY_OTHER;
    }
}

static int find_resource(struct firefox_tables *t, struct location_info location, uint32_t *row)
{
    *row = FIREFOX_NONE;
    if (!location.path[0])
        return 0;
    uint32_t lib = string_table_intern(t->libs, location.path);
    if ((*row = map_get(&t->by_lib, lib)) != MAP_NONE)
        return 0;
    *row = (uint32_t)t->resources.len;
    TRY(vec_push(&t->resources,
                 (struct firefox_resource){lib, string_table_intern(&t->strings, location.file)}));
    return map_put(&t->by_lib, lib, *row);
}

/* Each location becomes a frame. The locations of a function's lines share one func. */
static int find_frame(struct firefox_tables *t, uint32_t index, uint32_t *row)
{
    if ((*row = map_get(&t->by_location, index)) != MAP_NONE)
        return 0;
    struct location_info location = profile_location(t->profile, index);
    bool of_runtime = location.function && location.function->of_runtime;
    const char *source = of_runtime ? location.path : location.source;
    struct firefox_func func = {
        .name = string_table_intern(&t->strings, location.name),
        .file = of_runtime || source ? string_table_intern(&t->strings, source) : FIREFOX_NONE,
        .of_runtime = of_runtime,
    };
    TRY(find_resource(t, location, &func.resource));
    uint64_t key = (uint64_t)func.name << 32 | func.resource;
    struct firefox_frame frame = {map_get(&t->by_name, key), category_of(location), FIREFOX_NONE};
    if (frame.func == MAP_NONE) {
        frame.func = (uint32_t)t->funcs.len;
        TRY(vec_push(&t->funcs, func));
        TRY(map_put(&t->by_name, key, frame.func));
    }
    /* A func has one file, so a line of another file would point at the wrong text. */
    if (location.line && t->funcs.items[frame.func].file == func.file)
        frame.line = location.line;
    *row = (uint32_t)t->frames.len;
    TRY(vec_push(&t->frames, frame));
    return map_put(&t->by_location, index, *row);
}

/* Parents are added first. The root holds the thread's labels, and is not a frame. */
int firefox_add_stack(struct firefox_tables *t, uint32_t node)
{
    const struct stack_node *nodes = t->profile->stacks.nodes.items;
    for (; nodes[node].parent != NO_NODE && map_get(&t->by_node, node) == MAP_NONE;
         node = nodes[node].parent)
        TRY(vec_push(&t->path, node));
    while (t->path.len) {
        node = t->path.items[--t->path.len];
        struct firefox_stack stack = {
            .prefix = map_get(&t->by_node, nodes[node].parent),
            .category = category_of(profile_leaf(t->profile, node)),
        };
        TRY(find_frame(t, nodes[node].frame, &stack.frame));
        TRY(map_put(&t->by_node, node, (uint32_t)t->stacks.len));
        TRY(vec_push(&t->stacks, stack));
    }
    return 0;
}

void firefox_put_index(struct json *json, uint32_t index)
{
    if (index == FIREFOX_NONE)
        json_put_string(json, NULL, NULL);
    else
        json_put_u64(json, NULL, index);
}

#define put_column(json, key, rows, member)       \
    do {                                          \
        json_open_array(json, key, JSON_FLAT);    \
        vec_each(row, rows)                       \
            firefox_put_index(json, row->member); \
        json_close_array(json);                   \
    } while (0)

void firefox_put_constant(struct json *json, const char *key, const char *value, size_t count)
{
    json_open_array(json, key, JSON_FLAT);
    for (size_t i = 0; i < count; i++) {
        buf_puts(json->out, i ? "," : "");
        buf_puts(json->out, value);
    }
    json_close_array(json);
}

void firefox_open_table(struct json *json, const char *key, size_t length)
{
    json_open_object(json, key, JSON_FLAT);
    json_put_u64(json, "length", length);
}

/* A list of column names, for put_constants(). */
#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_constants(struct json *json, const char *const *keys, const char *value,
                          size_t count)
{
    for (; *keys; keys++)
        firefox_put_constant(json, *keys, value, count);
}

static void put_stacks(struct json *json, const struct firefox_tables *t)
{
    firefox_open_table(json, "stackTable", t->stacks.len);
    put_column(json, "prefix", &t->stacks, prefix);
    put_column(json, "frame", &t->stacks, frame);
    put_column(json, "category", &t->stacks, category);
    firefox_put_constant(json, "subcategory", "0", t->stacks.len);
    json_close_object(json);
}

static void put_frames(struct json *json, const struct firefox_tables *t)
{
    size_t count = t->frames.len;
    firefox_open_table(json, "frameTable", count);
    put_column(json, "func", &t->frames, func);
    put_column(json, "category", &t->frames, category);
    put_column(json, "line", &t->frames, line);
    firefox_put_constant(json, "address", "-1", count);
    put_constants(json, COLUMNS("inlineDepth", "subcategory"), "0", count);
    put_constants(json, COLUMNS("nativeSymbol", "innerWindowID", "implementation", "column"),
                  "null", count);
    json_close_object(json);
}

static void put_functions(struct json *json, const struct firefox_tables *t)
{
    firefox_open_table(json, "funcTable", t->funcs.len);
    put_column(json, "name", &t->funcs, name);
    put_column(json, "fileName", &t->funcs, file);
    json_open_array(json, "resource", JSON_FLAT);
    vec_each(func, &t->funcs)
        json_put_int(json, NULL, (int32_t)func->resource); /* this column has -1 for none */
    json_close_array(json);
    /* The viewer can then leave the native frames out, whatever the language. */
    json_open_array(json, "isJS", JSON_FLAT);
    vec_each(func, &t->funcs)
        json_put_bool(json, NULL, func->of_runtime);
    json_close_array(json);
    firefox_put_constant(json, "relevantForJS", "false", t->funcs.len);
    put_constants(json, COLUMNS("lineNumber", "columnNumber"), "null", t->funcs.len);
    json_close_object(json);
}

static void put_resources(struct json *json, const struct firefox_tables *t)
{
    firefox_open_table(json, "resourceTable", t->resources.len);
    put_column(json, "lib", &t->resources, lib);
    put_column(json, "name", &t->resources, name);
    firefox_put_constant(json, "host", "null", t->resources.len);
    firefox_put_constant(json, "type", "1", t->resources.len); /* a library */
    json_close_object(json);
}

static void put_empty_table(struct json *json, const char *key, const char *const *columns)
{
    firefox_open_table(json, key, 0);
    put_constants(json, columns, "", 0);
    json_close_object(json);
}

int firefox_put_tables(struct json *json, const struct firefox_tables *t)
{
    put_stacks(json, t);
    put_frames(json, t);
    put_functions(json, t);
    put_resources(json, t);
    put_empty_table(json, "markers",
                    COLUMNS("data", "name", "startTime", "endTime", "phase", "category"));
    put_empty_table(json, "nativeSymbols", COLUMNS("libIndex", "address", "name", "functionSize"));
    firefox_put_constant(json, "pausedRanges", "", 0);
    json_put_strings(json, "stringArray", &t->strings.texts);
    return t->strings.failed ? -ENOMEM : 0;
}

void firefox_put_categories(struct json *json)
{
    static const char *const categories[][2] = {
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
        firefox_put_constant(json, "subcategories", "\"Other\"", 1);
        json_close_object(json);
    }
    json_close_array(json);
}

void firefox_put_libs(struct json *json, const struct string_table *libs, const char *arch)
{
    json_open_array(json, "libs", JSON_LINES);
    vec_each(path, &libs->texts) {
        const char *slash = strrchr(*path, '/');
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "name", slash ? slash + 1 : *path);
        json_put_string(json, "debugName", slash ? slash + 1 : *path);
        json_put_string(json, "path", *path);
        json_put_string(json, "debugPath", *path);
        json_put_string(json, "arch", arch);
        json_put_string(json, "breakpadId", "");
        json_put_string(json, "codeId", NULL);
        json_close_object(json);
    }
    json_close_array(json);
}
