/* pprof's profile.proto, compressed with gzip. */
#include <stdio.h>
#include <zlib.h>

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
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINED = 10,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

struct pprof_writer {
    const struct profile *profile;
    struct arena arena;
    struct buf body, message, part; /* each is nested in the one before */
    struct string_table strings;
    struct map mapping_ids, function_ids;
    uint32_t *columns; /* for each event, which pair of values is its own */
    uint32_t column_count;
    /* A location is a function with the calls inlined into it: a short stack of its own. */
    struct stack_table locations;
    uint32_t *location_of; /* for each node */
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

static void put_text(struct pprof_writer *e, struct buf *out, unsigned field, const char *text)
{
    put_number(out, field, string_table_intern(&e->strings, text));
}

static void put_type(struct pprof_writer *e, unsigned field, const char *name, const char *unit)
{
    put_text(e, &e->message, TYPE_NAME, name);
    put_text(e, &e->message, TYPE_UNIT, unit);
    put_nested(&e->body, field, &e->message);
}

/* Each event has two values: its samples, and what they stand for. */
static void put_types(struct pprof_writer *e, uint32_t chosen)
{
    const struct profile *profile = e->profile;
    /* The parts of --wall all have the first pair. */
    size_t count = profile_is_wall(profile) ? 1 : profile->events.len;
    for (uint32_t shown = 0; shown < count; shown++) {
        if (shown != chosen && !profile->events.items[shown].samples)
            continue;
        struct event_total total = profile_total(profile, shown);
        e->columns[shown] = e->column_count++;
        const char *name = profile_event_name(profile, shown);
        const char *unit = profile->events.items[shown].is_time ? "nanoseconds" : "count";
        put_type(e, PROFILE_SAMPLE_TYPE,
                 shown == chosen ? "samples" : arena_printf(&e->arena, "%s_samples", name),
                 "count");
        put_type(e, PROFILE_SAMPLE_TYPE, name, unit);
        if (shown != chosen)
            continue;
        put_type(e, PROFILE_PERIOD_TYPE, name, unit);
        put_number(&e->body, PROFILE_PERIOD, total.samples ? total.period / total.samples : 0);
        put_text(e, &e->body, PROFILE_DEFAULT_TYPE, name);
    }
}

static void put_comment(struct pprof_writer *e, struct buf *text)
{
    if (text->len)
        put_text(e, &e->body, PROFILE_COMMENT, buf_text(text));
    buf_clear(text);
}

static void put_comments(struct pprof_writer *e, uint32_t event)
{
    summary_origin(e->profile, &e->part);
    put_comment(e, &e->part);
    if (event < e->profile->events.len)
        summary_trust(e->profile, event, &e->part);
    put_comment(e, &e->part);
    vec_each(note, &e->profile->notes.lines)
        put_text(e, &e->body, PROFILE_COMMENT, *note);
    if (e->profile->damage)
        put_text(e, &e->body, PROFILE_COMMENT, e->profile->damage);
}

/* Gives the next id to a key that is new, and says whether it was. */
static bool is_new(struct pprof_writer *e, struct map *ids, uint64_t key, uint32_t *id)
{
    *id = map_get(ids, key);
    if (*id != MAP_NONE)
        return false;
    *id = (uint32_t)ids->len + 1;
    e->body.failed |= map_put(ids, key, *id) < 0;
    return true;
}

/* It claims to have its names, so that pprof does not look for the binary. */
static uint32_t mapping_id(struct pprof_writer *e, const struct function *function)
{
    GUARD(buf_fini) struct buf message = {0};
    uint32_t path = string_table_intern(&e->strings, function->path);
    uint32_t id = 0;
    if (!path || !is_new(e, &e->mapping_ids, path, &id))
        return id;
    put_number(&message, ID, id);
    put_number(&message, MAPPING_FILE, path);
    put_number(&message, MAPPING_HAS_FUNCTIONS, 1);
    put_number(&message, MAPPING_HAS_FILES, !!(e->profile->keep & KEEP_LINES));
    put_number(&message, MAPPING_HAS_LINES, !!(e->profile->keep & KEEP_LINES));
    put_number(&message, MAPPING_HAS_INLINED, !!(e->profile->keep & KEEP_INLINED));
    put_nested(&e->body, PROFILE_MAPPING, &message);
    return id;
}

static uint32_t function_id(struct pprof_writer *e, const struct function *function)
{
    GUARD(buf_fini) struct buf message = {0};
    uint64_t name = string_table_intern(&e->strings, function->name);
    uint64_t file = string_table_intern(&e->strings, function->source ? function->source : "");
    uint32_t id;
    if (!is_new(e, &e->function_ids, name << 32 | file, &id))
        return id;
    put_number(&message, ID, id);
    put_number(&message, FUNCTION_NAME, name);
    put_number(&message, FUNCTION_FILE, file);
    put_nested(&e->body, PROFILE_FUNCTION, &message);
    return id;
}

static void put_location(struct pprof_writer *e, uint32_t location)
{
    const struct function *functions = e->profile->functions.items;
    const struct stack_node *nodes = e->locations.nodes.items;
    put_number(&e->message, ID, location + 1);
    put_number(&e->message, LOCATION_MAPPING, mapping_id(e, &functions[nodes[location].frame]));
    for (uint32_t at = location; at != NO_NODE; at = nodes[at].parent) {
        put_number(&e->part, LINE_FUNCTION, function_id(e, &functions[nodes[at].frame]));
        put_number(&e->part, LINE_NUMBER, functions[nodes[at].frame].line);
        put_nested(&e->message, LOCATION_LINE, &e->part);
    }
    put_nested(&e->body, PROFILE_LOCATION, &e->message);
}

static int put_locations(struct pprof_writer *e)
{
    const struct stack_table *stacks = &e->profile->stacks;
    for (size_t i = 0; i < stacks->nodes.len; i++) {
        struct stack_node node = stacks->nodes.items[i];
        e->location_of[i] = NO_NODE;
        if (node.parent == NO_NODE)
            continue;
        bool inlined = e->profile->functions.items[node.frame].inlined;
        TRY(stack_intern(&e->locations, inlined ? e->location_of[node.parent] : NO_NODE, node.frame,
                         &e->location_of[i]));
    }
    for (uint32_t i = 0; i < e->locations.nodes.len; i++)
        put_location(e, i);
    return 0;
}

static void put_label(struct pprof_writer *e, const char *key, const char *text)
{
    put_text(e, &e->part, LABEL_KEY, key);
    put_text(e, &e->part, LABEL_TEXT, text);
    put_nested(&e->message, SAMPLE_LABEL, &e->part);
}

/* As text: pprof takes a number for a quantity, and drops a zero. */
static void put_id_label(struct pprof_writer *e, const char *key, int32_t id)
{
    char text[sizeof "-2147483648"];
    snprintf(text, sizeof text, "%d", id);
    if (id >= 0)
        put_label(e, key, text);
}

static void put_sample(struct pprof_writer *e, const struct stack_weight *weight)
{
    const struct stack_node *nodes = e->profile->stacks.nodes.items;
    uint32_t at = weight->node;
    for (bool covered = false; nodes[at].parent != NO_NODE; at = nodes[at].parent) {
        if (!covered)
            put_varint(&e->part, e->location_of[at] + 1);
        covered = e->profile->functions.items[nodes[at].frame].inlined;
    }
    put_nested(&e->message, SAMPLE_LOCATIONS, &e->part);
    for (uint32_t column = 0; column < e->column_count; column++) {
        bool own = column == e->columns[weight->event];
        put_varint(&e->part, own ? weight->samples : 0);
        put_varint(&e->part, own ? min_u64(weight->period, INT64_MAX) : 0);
    }
    put_nested(&e->message, SAMPLE_VALUES, &e->part);
    const struct function *root = &e->profile->functions.items[nodes[at].frame];
    put_label(e, "thread", root->name);
    put_id_label(e, "pid", root->pid);
    put_id_label(e, "tid", root->tid);
    put_id_label(e, "cpu", root->cpu);
    put_nested(&e->body, PROFILE_SAMPLE, &e->message);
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

static void pprof_writer_fini(struct pprof_writer *e)
{
    arena_fini(&e->arena);
    buf_fini(&e->body);
    buf_fini(&e->message);
    buf_fini(&e->part);
    string_table_fini(&e->strings);
    map_fini(&e->mapping_ids);
    map_fini(&e->function_ids);
    stack_table_fini(&e->locations);
}

int export_pprof(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(pprof_writer_fini) struct pprof_writer e = {profile};
    e.columns = arena_new(&e.arena, uint32_t, profile->events.len + 1);
    e.location_of = arena_new(&e.arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!e.columns || !e.location_of)
        return -ENOMEM;
    string_table_intern(&e.strings, ""); /* the format wants it first */
    put_types(&e, event);
    put_comments(&e, event);
    put_number(&e.body, PROFILE_DURATION, profile->last_time - profile->first_time);
    TRY(put_locations(&e));
    vec_each(weight, &profile->stacks.weights) {
        if (e.column_count > 1 && e.body.len > LIMIT_REPORT)
            return -EFBIG;
        put_sample(&e, weight);
    }
    vec_each(text, &e.strings.texts)
        put_bytes(&e.body, PROFILE_STRING, *text, strlen(*text));
    return e.body.failed || e.strings.failed || e.arena.failed ? -ENOMEM
                                                               : add_gzipped(&e.body, out);
}
