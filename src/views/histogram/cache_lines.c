/*
 * The cache lines that cores take from each other, with the threads and code that touch each. A
 * line counts as contended only if a sample found it modified in another core's cache.
 */
#include <inttypes.h>

#include "views/histogram/histogram.h"

enum {
    LINE_BYTES = 64,
    LINES_SHOWN = 10,
};

/* The positions of the first keys. */
enum {
    AT_SPACE,
    AT_PLACE,
    AT_THREAD,
};

/* The fields below these are the keys. */
enum {
    FIELD_OFFSET = HISTOGRAM_KEYS,
    FIELD_CONTENDED,
    FIELD_LOADS,
    FIELD_STORES,
    FIELD_LATENCY,
};

struct cache_line {
    const struct histogram *histogram;
    const struct histogram_row *rows; /* by offset, and then by thread */
    size_t row_count, threads;
    bool shares_offset; /* several threads touch one of its addresses */
    struct histogram_sums sums;
};

typedef VEC(struct cache_line) cache_line_vec;

static void cache_line_vec_fini(cache_line_vec *lines)
{
    vec_fini(lines);
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct histogram_row *a = left, *b = right;
    for (size_t i = 0; i < *(const size_t *)context; i++)
        if (a->values[i] != b->values[i])
            return a->values[i] < b->values[i] ? -1 : 1;
    return 0;
}

static int compare_lines(const void *left, const void *right)
{
    const struct cache_line *a = left, *b = right;
    if (a->sums.contended != b->sums.contended)
        return a->sums.contended > b->sums.contended ? -1 : 1;
    return (a->rows > b->rows) - (a->rows < b->rows);
}

/* Loads and stores are separate events, and so were summed apart. */
static void merge_events(struct histogram *histogram)
{
    struct histogram_row *rows = histogram->rows.items;
    if (!histogram->rows.len)
        return;
    qsort_r(rows, histogram->rows.len, sizeof *rows, compare_places, &histogram->keys.len);
    size_t last = 0;
    for (size_t i = 1; i < histogram->rows.len; i++) {
        if (compare_places(&rows[last], &rows[i], &histogram->keys.len) == 0)
            histogram_add_sums(&rows[last].sums, &rows[i].sums);
        else
            rows[++last] = rows[i];
    }
    histogram->rows.len = last + 1;
}

static bool share_line(const struct histogram_row *a, const struct histogram_row *b)
{
    return a->values[AT_SPACE] == b->values[AT_SPACE] &&
           a->values[AT_PLACE] / LINE_BYTES == b->values[AT_PLACE] / LINE_BYTES;
}

static int count_threads(struct cache_line *line)
{
    GUARD(map_fini) struct map threads = {0};
    for (size_t i = 0; i < line->row_count; i++) {
        const uint64_t *values = line->rows[i].values;
        const uint64_t *before = line->rows[i ? i - 1 : 0].values;
        TRY(map_put(&threads, values[AT_THREAD], 0));
        line->shares_offset |=
            values[AT_PLACE] == before[AT_PLACE] && values[AT_THREAD] != before[AT_THREAD];
    }
    line->threads = threads.len;
    return 0;
}

static int find_lines(struct histogram *histogram, cache_line_vec *lines,
                      struct histogram_sums *all)
{
    merge_events(histogram);
    for (size_t i = 0; i < histogram->rows.len;) {
        struct cache_line line = {histogram, &histogram->rows.items[i]};
        for (; i < histogram->rows.len && share_line(line.rows, &histogram->rows.items[i]); i++)
            histogram_add_sums(&line.sums, &line.rows[line.row_count++].sums);
        histogram_add_sums(all, &line.sums);
        if (!line.sums.contended)
            continue;
        TRY(count_threads(&line));
        TRY(vec_push(lines, line));
    }
    vec_sort(lines, compare_lines);
    return 0;
}

static struct table_value get_field(void *context, size_t index, int field, struct buf *scratch)
{
    const struct cache_line *line = context;
    const struct histogram_row *row = &line->rows[index];
    switch (field) {
    case FIELD_OFFSET:
        return value_whole(row->values[AT_PLACE] % LINE_BYTES);
    case FIELD_CONTENDED:
        return value_whole(row->sums.contended);
    case FIELD_LOADS:
        return value_whole(row->sums.loads);
    case FIELD_STORES:
        return value_whole(row->sums.stores);
    case FIELD_LATENCY:
        return histogram_mean(&row->sums);
    default:
        return histogram_cell(line->histogram, row, (enum histogram_key)field, scratch);
    }
}

static void put_accesses(struct cache_line *line, struct json *json)
{
    static const struct column columns[] = {
        {FIELD_OFFSET, "offset", "Offset", .right = true},
        {FIELD_CONTENDED, "hitm", "HITM", .right = true},
        {FIELD_LOADS, "loads", "Loads", .right = true},
        {FIELD_STORES, "stores", "Stores", .right = true},
        {FIELD_LATENCY, "mean_latency", "Mean latency", .right = true},
        {BY_THREAD, "tid", "Thread", .right = true},
        {BY_COMMAND, "comm", "Command"},
        {BY_DATA_SYMBOL, "symbol_daddr", "Data"},
        {BY_ADDRESS, "symoff", "Code"},
    };
    struct table table = {get_field, line, line->row_count};
    array_each(column, columns)
        table_add(&table, *column);
    histogram_put_table(line->histogram, &table, "accesses", json);
}

static void put_line(struct cache_line *line, double share, struct json *json)
{
    static const char *const verdicts[][2] = {
        {"unknown", "only one of its threads was sampled"},
        {"false", "no address was seen in two threads, which suggests false sharing"},
        {"true", "threads use the same address"},
    };
    const struct histogram *histogram = line->histogram;
    const char *const *verdict = verdicts[(line->threads > 1) + line->shares_offset];
    uint64_t address =
        histogram_value(histogram, line->rows, BY_DATA_ADDRESS) & -(uint64_t)LINE_BYTES;
    const char *object =
        histogram->texts.items[histogram_value(histogram, line->rows, BY_DATA_OBJECT)];
    if (!histogram->options->json) {
        buf_putc(json->out, '\n');
        histogram_comment(histogram, json->out,
                          "%.2f%% of HITM: line 0x%" PRIx64 " in %s, %zu thread%s; %s", share,
                          address, object, line->threads, plural(line->threads), verdict[1]);
        put_accesses(line, json);
        return;
    }
    json_open_object(json, NULL, JSON_LINES);
    json_put_hex(json, "address", address);
    json_put_string(json, "dso_daddr", object);
    json_put_u64(json, "hitm", line->sums.contended);
    json_put_u64(json, "loads", line->sums.loads);
    json_put_u64(json, "stores", line->sums.stores);
    json_put_u64(json, "threads", line->threads);
    json_put_string(json, "sharing", verdict[0]);
    put_accesses(line, json);
    json_close_object(json);
}

int cache_lines_write(struct histogram *histogram, struct json *json)
{
    const struct histogram_options *options = histogram->options;
    GUARD(cache_line_vec_fini) cache_line_vec lines = {0};
    struct histogram_sums all = {0};
    TRY(find_lines(histogram, &lines, &all));
    histogram_comment(histogram, json->out,
                      "%zu contended cache line%s: of %" PRIu64 " sampled loads and %" PRIu64
                      " stores, %" PRIu64
                      " found their line modified in another core's cache (HITM)",
                      lines.len, plural(lines.len), all.loads, all.stores, all.contended);
    if (!all.loads && all.stores)
        notes_add(&histogram->replay.notes,
                  "most CPUs tell of contention only for loads, and none was sampled");
    if (options->json) {
        json_put_u64(json, "loads", all.loads);
        json_put_u64(json, "stores", all.stores);
        json_put_u64(json, "hitm", all.contended);
        json_open_array(json, "lines", JSON_LINES);
    }
    size_t shown = 0;
    vec_each(line, &lines) {
        double share = 100.0 * (double)line->sums.contended / (double)all.contended;
        if (share < options->percent_limit || (options->most_rows && shown == LINES_SHOWN))
            break;
        put_line(line, share, json);
        shown++;
    }
    if (options->json)
        json_close_array(json);
    if (shown < lines.len)
        histogram_comment(histogram, json->out, "%zu more line%s; --percent-limit 0 shows all",
                          lines.len - shown, plural(lines.len - shown));
    return histogram->replay.notes.arena.failed ? -ENOMEM : 0;
}
