/* pprof's profile.proto, compressed with gzip. */
#include <stdio.h>
#include <zlib.h>

#include "base/map.h"
#include "base/text.h"
#include "model/profile/summary.h"
#include "views/export/export.h"
#include "views/export/string_table.h"

/* The numbers of the fields, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,

    ID = 1, /* of a mapping, a location and a function */
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINED = 10,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_FIRST_LINE = 5,
};

struct written_mapping {
    uint32_t id;
    uint64_t shift; /* what is subtracted from its addresses */
};

struct pprof_writer {
    const struct profile *profile;
    const struct served_profile *served; /* may be NULL */
    struct arena arena;
    struct buf body, message, part; /* each is nested in the one before */
    struct string_table strings;
    struct map function_ids; /* by name and source file */
    uint32_t *columns;       /* for each event, which pair of values is its own */
    uint32_t column_count;
    struct written_mapping *mappings; /* for each of the profile's */
    uint32_t *location_ids;           /* for each location; 0 if it is not written */
};

static void put_varint(struct buf *out, uint64_t value)
{
    char bytes[10];
    size_t len = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[len++] = (char)(value | 0x80);
    bytes[len++] = (char)value;
    buf_add(out, bytes, len);
}

static void put_number(struct buf *out, unsigned field, uint64_t value)
{
    if (!value)
        return;
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_bytes(struct buf *out, unsigned field, const char *bytes, size_t len)
{
    put_varint(out, field << 3 | 2);
    put_varint(out, len);
    buf_add(out, bytes, len);
}

/* Moves a finished message into the one around it. */
static void put_nested(struct buf *out, unsigned field, struct buf *inner)
{
    put_bytes(out, field, buf_text(inner), inner->len);
    out->failed |= inner->failed;
    buf_clear(inner);
}

static void put_text(struct pprof_writer *writer, struct buf *out, unsigned field, const char *text)
{
    put_number(out, field, string_table_intern(&writer->strings, text));
}

static void put_type(struct pprof_writer *writer, unsigned field, const char *name,
                     const char *unit)
{
    put_text(writer, &writer->message, TYPE_NAME, name);
    put_text(writer, &writer->message, TYPE_UNIT, unit);
    put_nested(&writer->body, field, &writer->message);
}

/* Each event has two values: its number of samples, and their summed period. */
static void put_types(struct pprof_writer *writer, uint32_t chosen)
{
    const struct profile *profile = writer->profile;
    /* The parts of --wall all have the first pair. */
    size_t count = profile_is_wall(profile) ? 1 : profile->events.len;
    for (uint32_t shown = 0; shown < count; shown++) {
        if (shown != chosen && !profile->events.items[shown].samples)
            continue;
        struct event_total total = profile_total(profile, shown);
        writer->columns[shown] = writer->column_count++;
        const char *name = profile_event_name(profile, shown);
        const char *unit = profile->events.items[shown].is_time    ? "nanoseconds"
                           : profile->events.items[shown].is_bytes ? "bytes"
                                                                   : "count";
        put_type(writer, PROFILE_SAMPLE_TYPE,
                 shown == chosen ? "samples" : arena_printf(&writer->arena, "%s_samples", name),
                 "count");
        put_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
        if (shown != chosen)
            continue;
        put_type(writer, PROFILE_PERIOD_TYPE, name, unit);
        uint64_t mean = total.samples ? total.period / total.samples : 0;
        put_number(&writer->body, PROFILE_PERIOD,
                   writer->served ? writer->served->period_ns : mean);
        put_text(writer, &writer->body, PROFILE_DEFAULT_TYPE, name);
    }
}

static void put_comment(struct pprof_writer *writer, struct buf *text)
{
    if (text->len)
        put_text(writer, &writer->body, PROFILE_COMMENT, buf_text(text));
    writer->body.failed |= text->failed;
    buf_clear(text);
}

static void put_comments(struct pprof_writer *writer, uint32_t event)
{
    summary_origin(writer->profile, &writer->part);
    put_comment(writer, &writer->part);
    if (event < writer->profile->events.len)
        summary_trust(writer->profile, event, &writer->part);
    put_comment(writer, &writer->part);
    vec_each(note, &writer->profile->notes.lines)
        put_text(writer, &writer->body, PROFILE_COMMENT, *note);
    if (writer->profile->damage)
        put_text(writer, &writer->body, PROFILE_COMMENT, writer->profile->damage);
}

static void put_mapping(struct pprof_writer *writer, uint32_t index)
{
    const struct profile_mapping *mapping = &writer->profile->table.mappings.items[index];
    struct written_mapping written = writer->mappings[index];
    unsigned keep = writer->profile->keep;
    put_number(&writer->message, ID, written.id);
    put_number(&writer->message, MAPPING_START, mapping->start - written.shift);
    put_number(&writer->message, MAPPING_LIMIT, mapping->limit - written.shift);
    put_number(&writer->message, MAPPING_OFFSET, mapping->file_offset);
    put_text(writer, &writer->message, MAPPING_FILE, mapping->path);
    put_text(writer, &writer->message, MAPPING_BUILD_ID, mapping->build_id);
    /* This keeps pprof from symbolizing the addresses again. */
    put_number(&writer->message, MAPPING_HAS_FUNCTIONS, 1);
    put_number(&writer->message, MAPPING_HAS_FILES, !!(keep & KEEP_LINES));
    put_number(&writer->message, MAPPING_HAS_LINES, !!(keep & KEEP_LINES));
    put_number(&writer->message, MAPPING_HAS_INLINED, !!(keep & KEEP_INLINED));
    put_nested(&writer->body, PROFILE_MAPPING, &writer->message);
}

/* Whether a path looks like a program's, and not a library's, a module's or a JIT's map. */
static bool is_program(const char *path)
{
    const char *name = strrchr(path, '/');
    return *path == '/' && !after_prefix(path, "//") && !text_glob("*.so", name) &&
           !text_glob("*.so.*", name) && !text_glob("*.ko", name) && !text_glob("*.ko.*", name) &&
           !text_glob("/perf-*.map", name);
}

/* How many stack nodes each mapping has. NULL without memory. */
static const size_t *count_nodes(struct pprof_writer *writer)
{
    const struct location_table *table = &writer->profile->table;
    size_t *nodes = arena_new(&writer->arena, size_t, table->mappings.len + 1);
    if (!nodes)
        return NULL;
    vec_each(node, &writer->profile->stacks.nodes) {
        uint32_t mapping = table->locations.items[node->frame].mapping;
        if (mapping != NO_MAPPING)
            nodes[mapping]++;
    }
    return nodes;
}

/* Finds the mapping of the program that has the most stack nodes, or NO_MAPPING. */
static uint32_t find_main_mapping(const struct location_table *table, const size_t *nodes)
{
    uint32_t main = NO_MAPPING;
    for (uint32_t i = 0; i < table->mappings.len; i++)
        if ((main == NO_MAPPING || nodes[i] > nodes[main]) &&
            is_program(table->mappings.items[i].path))
            main = i;
    return main;
}

/* Whether two mappings are one range of one binary, wherever each was loaded. */
static bool same_range(const struct profile_mapping *a, const struct profile_mapping *b)
{
    return a->file_offset == b->file_offset && a->limit - a->start == b->limit - b->start &&
           streq(a->path, b->path) && streq(a->build_id, b->build_id);
}

/*
 * pprof takes the first mapping for the main program. That one is written at the addresses that the
 * linker gave it, and stands for all its loads, because Go's pprof (1.19) compares addresses with a
 * binary's symbols without relocating them. It also ignores which binary an address is in, so all
 * others stay where they were loaded.
 */
static int put_mappings(struct pprof_writer *writer)
{
    const struct location_table *table = &writer->profile->table;
    const struct profile_mapping *mappings = table->mappings.items;
    const size_t *nodes = count_nodes(writer);
    if (!nodes)
        return -ENOMEM;
    uint32_t main = find_main_mapping(table, nodes);
    uint32_t count = 0;
    if (main != NO_MAPPING) {
        /* A damaged recording's range may begin below the binary's address 0. */
        uint64_t bias =
            mappings[main].load_bias <= mappings[main].start ? mappings[main].load_bias : 0;
        writer->mappings[main] = (struct written_mapping){++count, bias};
        put_mapping(writer, main);
    }
    for (uint32_t i = 0; i < table->mappings.len; i++) {
        if (writer->served && !nodes[i]) /* it belongs to an earlier profile */
            continue;
        if (main != NO_MAPPING && same_range(&mappings[i], &mappings[main])) {
            writer->mappings[i] = writer->mappings[main];
            writer->mappings[i].shift += mappings[i].start - mappings[main].start;
            continue;
        }
        writer->mappings[i].id = ++count;
        put_mapping(writer, i);
    }
    return 0;
}

/* Writes the function on its first use. In pprof a function does not belong to a binary. */
static uint32_t function_id(struct pprof_writer *writer, const struct function *function)
{
    uint64_t name = string_table_intern(&writer->strings, function->name);
    uint64_t file = string_table_intern(&writer->strings, function->source ?: "");
    uint32_t id = map_get(&writer->function_ids, name << 32 | file);
    if (id != MAP_NONE)
        return id;
    id = (uint32_t)writer->function_ids.len + 1;
    writer->body.failed |= map_put(&writer->function_ids, name << 32 | file, id) < 0;
    GUARD(buf_fini) struct buf message = {0};
    put_number(&message, ID, id);
    put_number(&message, FUNCTION_NAME, name);
    put_number(&message, FUNCTION_FILE, file);
    if (function->first_line)
        put_number(&message, FUNCTION_FIRST_LINE, function->first_line);
    put_nested(&writer->body, PROFILE_FUNCTION, &message);
    return id;
}

static void put_location(struct pprof_writer *writer, const struct location *location, uint32_t id)
{
    const struct location_table *table = &writer->profile->table;
    put_number(&writer->message, ID, id);
    struct written_mapping mapping = {0};
    if (location->mapping != NO_MAPPING)
        mapping = writer->mappings[location->mapping];
    put_number(&writer->message, LOCATION_MAPPING, mapping.id);
    put_number(&writer->message, LOCATION_ADDRESS, location->address - mapping.shift);
    for (uint32_t i = 0; i < location->line_count; i++) {
        const struct location_line *line = &table->lines.items[location->first_line + i];
        put_number(&writer->part, LINE_FUNCTION,
                   function_id(writer, &table->functions.items[line->function]));
        put_number(&writer->part, LINE_NUMBER, line->number);
        put_nested(&writer->message, LOCATION_LINE, &writer->part);
    }
    if (location_is_mark(location->kind)) {
        /* pprof has no marks, so each becomes a function. */
        uint32_t index = (uint32_t)(location - table->locations.items);
        struct function mark = {.name = location_describe(table, index).name};
        put_number(&writer->part, LINE_FUNCTION, function_id(writer, &mark));
        put_nested(&writer->message, LOCATION_LINE, &writer->part);
    }
    put_nested(&writer->body, PROFILE_LOCATION, &writer->message);
}

/* Writes only the locations that stacks use. Roots become the labels of samples. */
static void put_locations(struct pprof_writer *writer)
{
    uint32_t count = 0;
    vec_each(node, &writer->profile->stacks.nodes) {
        if (node->parent == NO_NODE || writer->location_ids[node->frame])
            continue;
        writer->location_ids[node->frame] = ++count;
        put_location(writer, &writer->profile->table.locations.items[node->frame], count);
    }
}

static void put_label(struct pprof_writer *writer, const char *key, const char *text)
{
    put_text(writer, &writer->part, LABEL_KEY, key);
    put_text(writer, &writer->part, LABEL_TEXT, text);
    put_nested(&writer->message, SAMPLE_LABEL, &writer->part);
}

/* Writes an ID as text, since pprof takes a number for a quantity, and drops a zero. */
static void put_id_label(struct pprof_writer *writer, const char *key, int32_t id)
{
    char text[sizeof "-2147483648"];
    snprintf(text, sizeof text, "%d", id);
    if (id >= 0)
        put_label(writer, key, text);
}

static void put_sample(struct pprof_writer *writer, const struct stack_weight *weight)
{
    const struct stack_node *nodes = writer->profile->stacks.nodes.items;
    uint32_t at = weight->node;
    for (; nodes[at].parent != NO_NODE; at = nodes[at].parent)
        put_varint(&writer->part, writer->location_ids[nodes[at].frame]);
    put_nested(&writer->message, SAMPLE_LOCATIONS, &writer->part);
    for (uint32_t column = 0; column < writer->column_count; column++) {
        bool own = column == writer->columns[weight->event];
        put_varint(&writer->part, own ? weight->samples : 0);
        put_varint(&writer->part, own ? min_u64(weight->period, INT64_MAX) : 0);
    }
    put_nested(&writer->message, SAMPLE_VALUES, &writer->part);
    const struct label_set *root = profile_leaf(writer->profile, at).labels;
    put_label(writer, "thread", root->comm);
    put_id_label(writer, "pid", root->pid);
    if (writer->served) {
        const struct process_labels *labels = &writer->served->labels[weight->node];
        put_label(writer, "process", labels->process);
        if (labels->cgroup)
            put_label(writer, "cgroup", labels->cgroup);
    } else {
        put_id_label(writer, "tid", root->tid);
    }
    put_id_label(writer, "cpu", root->cpu);
    put_nested(&writer->body, PROFILE_SAMPLE, &writer->message);
}

static int add_gzipped(const struct buf *plain, struct buf *out)
{
    enum {
        GZIP_WINDOW = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8,
        CHUNK = 1 << 16
    };
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    int status = Z_OK;
    while (status == Z_OK) {
        char packed[CHUNK];
        size_t left = plain->len - stream.total_in;
        stream.next_in = (Bytef *)buf_text(plain) + stream.total_in;
        stream.avail_in = (uInt)min_u64(left, CHUNK);
        stream.next_out = (Bytef *)packed;
        stream.avail_out = CHUNK;
        status = deflate(&stream, left <= CHUNK ? Z_FINISH : Z_NO_FLUSH);
        buf_add(out, packed, CHUNK - stream.avail_out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END && !out->failed ? 0 : -ENOMEM;
}

static void pprof_writer_fini(struct pprof_writer *writer)
{
    arena_fini(&writer->arena);
    buf_fini(&writer->body);
    buf_fini(&writer->message);
    buf_fini(&writer->part);
    string_table_fini(&writer->strings);

    map_fini(&writer->function_ids);
}

static int write_pprof(const struct profile *profile, uint32_t event,
                       const struct served_profile *served, struct buf *out)
{
    GUARD(pprof_writer_fini) struct pprof_writer writer = {profile, served};
    writer.columns = arena_new(&writer.arena, uint32_t, profile->events.len + 1);
    writer.location_ids = arena_new(&writer.arena, uint32_t, profile->table.locations.len + 1);
    writer.mappings =
        arena_new(&writer.arena, struct written_mapping, profile->table.mappings.len + 1);
    if (!writer.columns || !writer.mappings || !writer.location_ids)
        return -ENOMEM;
    string_table_intern(&writer.strings, ""); /* the format requires it at index 0 */
    put_types(&writer, event);
    put_comments(&writer, event);
    put_number(&writer.body, PROFILE_TIME, served ? served->start_unix_ns : 0);
    put_number(&writer.body, PROFILE_DURATION, profile->last_time - profile->first_time);
    TRY(put_mappings(&writer));
    put_locations(&writer);
    vec_each(weight, &profile->stacks.weights) {
        if (writer.column_count > 1 && writer.body.len > LIMIT_REPORT)
            return -EFBIG;
        put_sample(&writer, weight);
    }
    vec_each(text, &writer.strings.texts)
        put_bytes(&writer.body, PROFILE_STRING, *text, strlen(*text));
    return writer.body.failed || writer.strings.failed || writer.arena.failed
               ? -ENOMEM
               : add_gzipped(&writer.body, out);
}

int export_pprof(const struct profile *profile, uint32_t event, struct buf *out)
{
    return write_pprof(profile, event, NULL, out);
}

int export_served_pprof(const struct profile *profile, const struct served_profile *served,
                        struct buf *out)
{
    return write_pprof(profile, 0, served, out);
}
