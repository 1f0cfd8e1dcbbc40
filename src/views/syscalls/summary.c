#include <inttypes.h>

#include "views/syscalls/syscalls.h"
#include "views/why/words.h"

enum field {
    FIELD_CALL,
    FIELD_CALLS,
    FIELD_ERRORS,
    FIELD_TOTAL,
    FIELD_P50,
    FIELD_P99,
    FIELD_MAX,
    FIELD_BYTES,
    FIELD_SAMPLES,
    FIELD_DETAIL,
};

enum {
    SHOWN_FRAMES = 6
};

static const struct column columns[] = {
    {FIELD_CALL, "name", "syscall"},
    {FIELD_CALLS, "calls", "calls", .right = true, .grouped = true},
    {FIELD_ERRORS, "errors", "errors", .right = true, .grouped = true},
    {FIELD_TOTAL, "total_ns", "total", .right = true},
    {FIELD_P50, "p50_ns", "p50", .right = true},
    {FIELD_P99, "p99_ns", "p99", .right = true},
    {FIELD_MAX, "max_ns", "max", .right = true},
    {FIELD_BYTES, "bytes", "bytes", .right = true, .grouped = true},
    {FIELD_SAMPLES, "samples", "samples", .right = true, .grouped = true},
};

struct sums_view {
    const struct syscall_summary *summary;
    const struct profile *profile;
    bool is_json;
};

static struct table_value time_value(const struct sums_view *view, uint64_t ns, struct buf *scratch)
{
    if (view->is_json)
        return value_whole(ns);
    GUARD(arena_fini) struct arena arena = {0};
    buf_puts(scratch, words_time(&arena, ns));
    scratch->failed |= arena.failed;
    return value_text(buf_text(scratch));
}

static struct table_value get_call(void *context, size_t index, int field, struct buf *scratch)
{
    const struct sums_view *view = context;
    const struct syscall_sum *row = &view->summary->calls.items[index];
    switch (field) {
    case FIELD_CALL:
        return value_text(row->name);
    case FIELD_CALLS:
        return value_whole(row->calls);
    case FIELD_ERRORS:
        return value_whole(row->errors);
    case FIELD_TOTAL:
        return row->durations.count || view->is_json ? time_value(view, row->total_ns, scratch)
                                                     : value_missing("-");
    case FIELD_DETAIL:
        vec_each(count, &row->by_error) {
            buf_puts(scratch, scratch->len ? ", " : "");
            syscall_put_error(count->error, scratch);
            buf_printf(scratch, " %" PRIu64, count->calls);
        }
        return value_text(buf_text(scratch));
    default: {
        double percent = field == FIELD_P50 ? 50 : field == FIELD_P99 ? 99 : 100;
        return row->durations.count
                   ? time_value(view, durations_percentile(&row->durations, percent), scratch)
                   : value_missing("-");
    }
    }
}

static struct table_value get_file(void *context, size_t index, int field, struct buf *scratch)
{
    const struct sums_view *view = context;
    const struct file_sum *row = &view->summary->files.items[index];
    switch (field) {
    case FIELD_CALL:
        return value_text(row->call);
    case FIELD_CALLS:
        return value_whole(row->sum.calls);
    case FIELD_ERRORS:
        return value_whole(row->sum.errors);
    case FIELD_TOTAL:
        return time_value(view, row->sum.total_ns, scratch);
    case FIELD_BYTES:
        return syscall_type_of(view->summary->table, row->number)->shape.traits & CALL_MOVES_BYTES
                   ? value_whole(row->sum.results)
                   : value_none();
    default:
        return value_text(row->name);
    }
}

static uint32_t parent_of(const struct profile *profile, uint32_t node)
{
    return profile->stacks.nodes.items[node].parent;
}

/* The innermost frames, each with its caller after it, and then the thread's name. */
static void put_callers(const struct profile *profile, uint32_t node, struct buf *out)
{
    for (size_t depth = 0; parent_of(profile, node) != NO_NODE; depth++) {
        if (depth <= SHOWN_FRAMES)
            buf_join(out, " < ", depth < SHOWN_FRAMES ? profile_leaf(profile, node).brief : "...");
        node = parent_of(profile, node);
    }
    buf_printf(out, " (%s)", profile_leaf(profile, node).name);
}

static struct table_value get_stack(void *context, size_t index, int field, struct buf *scratch)
{
    const struct sums_view *view = context;
    const struct stack_sum *row = &view->summary->stacks.items[index];
    switch (field) {
    case FIELD_CALL:
        return value_text(row->call);
    case FIELD_CALLS:
        return value_whole(row->calls);
    case FIELD_TOTAL:
        return time_value(view, row->total_ns, scratch);
    case FIELD_SAMPLES:
        return value_whole(row->samples);
    default:
        put_callers(view->profile, row->node, scratch);
        return value_text(buf_text(scratch));
    }
}

static void start_table(struct table *table, struct sums_view *view, table_getter *get, size_t rows,
                        unsigned fields)
{
    *table = (struct table){get, view, rows};
    array_each(column, columns)
        if (fields >> column->field & 1)
            table_add(table, *column);
}

#define COMMON_FIELDS (1U << FIELD_CALL | 1U << FIELD_CALLS | 1U << FIELD_TOTAL)
#define CALL_FIELDS \
    (COMMON_FIELDS | 1U << FIELD_ERRORS | 1U << FIELD_P50 | 1U << FIELD_P99 | 1U << FIELD_MAX)
#define FILE_FIELDS (COMMON_FIELDS | 1U << FIELD_ERRORS | 1U << FIELD_BYTES)
#define STACK_FIELDS (COMMON_FIELDS | 1U << FIELD_SAMPLES)

static void put_table(struct table *table, const char *heading, const char *detail, size_t most,
                      const struct look *look, struct buf *out)
{
    size_t rows = table->rows;
    if (!rows)
        return;
    look_text(look, STYLE_STRONG, heading, out);
    buf_putc(out, '\n');
    table->rows = min_u64(rows, most);
    table_add(table, (struct column){FIELD_DETAIL, .title = detail});
    struct look titled = *look;
    titled.titles = true;
    table_to_text(table, &titled, out);
    if (rows > most)
        buf_printf(out, "and %zu more; --rows shows them\n", rows - most);
    buf_putc(out, '\n');
}

void syscall_summary_text(const struct syscall_summary *summary, const struct profile *profile,
                          const struct look *look, size_t rows, struct buf *out)
{
    struct sums_view view = {summary, profile, false};
    struct table table;
    if (!summary->calls.len)
        buf_puts(out, "No system call was seen.\n");
    start_table(&table, &view, get_call, summary->calls.len, CALL_FIELDS);
    put_table(&table, "By call", "", SIZE_MAX, look, out);
    start_table(&table, &view, get_file, summary->files.len, FILE_FIELDS);
    put_table(&table, "By file or socket", "file", rows, look, out);
    start_table(&table, &view, get_stack, summary->stacks.len, STACK_FIELDS);
    put_table(&table, "By stack (estimated from samples)", "stack, innermost first", rows, look,
              out);
}

static void put_stack(const struct profile *profile, uint32_t node, struct json *json)
{
    GUARD(string_vec_fini) string_vec names = {0};
    for (; node != NO_NODE; node = parent_of(profile, node))
        json->out->failed |= vec_push(&names, profile_leaf(profile, node).name) < 0;
    json_put_string(json, "comm", names.len ? names.items[--names.len] : NULL);
    json_open_array(json, "stack", JSON_FLAT);
    while (names.len)
        json_put_string(json, NULL, names.items[--names.len]);
    json_close_array(json);
}

static void put_errors(const struct syscall_sum *row, struct json *json)
{
    GUARD(buf_fini) struct buf name = {0};
    json_open_object(json, "errors_by_name", JSON_FLAT);
    vec_each(count, &row->by_error) {
        buf_clear(&name);
        syscall_put_error(count->error, &name);
        json_put_u64(json, buf_text(&name), count->calls);
        json->out->failed |= name.failed;
    }
    json_close_object(json);
}

void syscall_summary_json(const struct syscall_summary *summary, const struct profile *profile,
                          struct json *json)
{
    struct sums_view view = {summary, profile, true};
    struct table table;
    start_table(&table, &view, get_call, summary->calls.len, CALL_FIELDS);
    json_open_array(json, "syscalls", JSON_LINES);
    for (size_t i = 0; i < table.rows; i++) {
        json_open_object(json, NULL, JSON_FLAT);
        table_row_to_json(&table, i, json);
        put_errors(&summary->calls.items[i], json);
        json_close_object(json);
    }
    json_close_array(json);
    start_table(&table, &view, get_file, summary->files.len, FILE_FIELDS);
    table_add(&table, (struct column){FIELD_DETAIL, "file"});
    table_to_json(&table, "files", json);
    start_table(&table, &view, get_stack, summary->stacks.len, STACK_FIELDS);
    json_open_array(json, "stacks", JSON_LINES);
    for (size_t i = 0; i < table.rows; i++) {
        json_open_object(json, NULL, JSON_FLAT);
        table_row_to_json(&table, i, json);
        json_put_bool(json, "estimated", true);
        put_stack(profile, summary->stacks.items[i].node, json);
        json_close_object(json);
    }
    json_close_array(json);
}
