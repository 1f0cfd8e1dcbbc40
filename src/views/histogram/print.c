/* A histogram as text or JSON. */
#include <inttypes.h>

#include "base/scratch.h"
#include "views/histogram/histogram.h"

enum {
    SCHEMA = 1
};

/* The fields below these are the keys. */
enum {
    FIELD_SHARE = HISTOGRAM_KEYS,
    FIELD_COUNT,
    FIELD_COST,
    FIELD_MISPREDICTED,
    FIELD_MEAN,
    FIELD_MEMBER, /* plus the event's place in its group */
};

struct shown_table {
    struct histogram *histogram;
    const struct histogram_table *whole;
    VEC(const struct histogram_row *) rows;
    size_t left_out;
};

static void shown_table_fini(struct shown_table *shown)
{
    vec_fini(&shown->rows);
}

static double share_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct table_value histogram_cell(const struct histogram *histogram,
                                  const struct histogram_row *row, enum histogram_key key,
                                  struct buf *scratch)
{
    uint64_t value = histogram_value(histogram, row, key);
    if (histogram_key_info[key].shown == SHOWN_AS_TEXT)
        return value ? value_text(histogram->texts.items[value]) : value_missing("-");
    if (!value && key > BY_SAMPLED_CPU) /* the CPU gave none */
        return value_missing("-");
    if (histogram_key_info[key].shown == SHOWN_AS_NUMBER)
        return value_whole(value);
    buf_printf(scratch, "0x%" PRIx64, value);
    return value_text(buf_text(scratch));
}

struct table_value histogram_mean(const struct histogram_sums *sums)
{
    return sums->timed ? value_real((double)sums->cycles / (double)sums->timed, 1)
                       : value_missing("-");
}

void histogram_comment(const struct histogram *histogram, struct buf *out, const char *format, ...)
{
    const struct histogram_options *options = histogram->options;
    if (options->quiet || options->json)
        return;
    GUARD(arena_fini) struct arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *text = arena_vprintf(&arena, format, args);
    va_end(args);
    buf_puts(out, *text ? "# " : "#");
    look_text(&options->look, STYLE_PLAIN, text, out);
    buf_putc(out, '\n');
    out->failed |= arena.failed;
}

void histogram_put_table(const struct histogram *histogram, const struct table *table,
                         const char *key, struct json *json)
{
    const struct histogram_options *options = histogram->options;
    struct look look = options->look;
    look.titles = !options->quiet;
    if (options->json) {
        table_to_json(table, key, json);
    } else if (options->separator) {
        SCRATCH_BUF(titles, json->out->failed);
        for (size_t i = 0; i < table->column_count; i++)
            buf_join(&titles, options->separator, table->columns[i].title);
        histogram_comment(histogram, json->out, "%s", buf_text(&titles));
        table_to_csv(table, options->separator, json->out);
    } else {
        table_to_text(table, &look, json->out);
    }
}

static struct table_value get_field(void *context, size_t index, int field, struct buf *scratch)
{
    const struct shown_table *shown = context;
    const struct histogram_row *row = shown->rows.items[index];
    const struct histogram_sums *sums = &row->sums;
    switch (field) {
    case FIELD_SHARE:
        return value_real(share_of(sums->cost, shown->whole->sums.cost), 2);
    case FIELD_COUNT:
        return value_whole(sums->count);
    case FIELD_COST:
        return value_whole(sums->cost);
    case FIELD_MISPREDICTED:
        return sums->judged ? value_whole(sums->mispredicted) : value_missing("-");
    case FIELD_MEAN:
        return histogram_mean(sums);
    default:
        if (field < FIELD_SHARE)
            return histogram_cell(shown->histogram, row, (enum histogram_key)field, scratch);
        field -= FIELD_MEMBER;
        return value_real(share_of(row->periods[field], shown->whole->periods[field]), 2);
    }
}

static void add_figure(struct table *table, int field, const char *key, const char *title)
{
    bool is_share = field == FIELD_SHARE || field >= FIELD_MEMBER;
    table_add(table,
              (struct column){field, key, title, .suffix = is_share ? "%" : NULL, .right = true});
}

static void add_figures(const struct shown_table *shown, struct table *table)
{
    struct histogram *histogram = shown->histogram;
    const struct histogram_table *whole = shown->whole;
    const struct histogram_options *options = histogram->options;
    bool shows_all = options->json || options->separator;
    if (options->view == VIEW_GROUP) {
        for (uint32_t i = 0; !options->json && i < whole->width; i++)
            if (whole->periods[i] || shows_all)
                add_figure(table, FIELD_MEMBER + (int)i, NULL,
                           replay_event_name(&histogram->replay, whole->first_event + i));
        return;
    }
    add_figure(table, FIELD_SHARE, "percent", "Share");
    if (options->view == VIEW_BRANCHES) {
        add_figure(table, FIELD_COUNT, "branches", "Branches");
        add_figure(table, FIELD_MISPREDICTED, "mispredicted", "Mispredicted");
        add_figure(table, FIELD_MEAN, "mean_cycles", "Mean cycles");
        return;
    }
    add_figure(table, FIELD_COUNT, "samples", "Samples");
    if (options->json)
        add_figure(table, FIELD_COST, whole->by_latency ? "weight" : "period", NULL);
    if (whole->sums.timed || shows_all)
        add_figure(table, FIELD_MEAN, "mean_latency", "Mean latency");
}

/* A default column in which nothing is known is left out of the text. */
static bool is_worth_showing(const struct shown_table *shown, enum histogram_key key)
{
    const struct histogram_options *options = shown->histogram->options;
    bool is_worth = options->json || options->separator || options->keys.len;
    vec_each(row, &shown->rows)
        is_worth = is_worth || histogram_value(shown->histogram, *row, key);
    return is_worth;
}

static int choose_rows(struct shown_table *shown, const struct histogram_row **next)
{
    const struct histogram *histogram = shown->histogram;
    const struct histogram_options *options = histogram->options;
    const struct histogram_table *whole = shown->whole;
    const struct histogram_row *end = histogram->rows.items + histogram->rows.len;
    for (; *next < end && &histogram->tables.items[(*next)->table] == whole; (*next)++) {
        const struct histogram_row *row = *next;
        double share = row->width ? 0 : share_of(row->sums.cost, whole->sums.cost);
        for (size_t i = 0; i < row->width; i++)
            if (share_of(row->periods[i], whole->periods[i]) > share)
                share = share_of(row->periods[i], whole->periods[i]);
        /* The hottest rows of a group's later events may come last, so they pass the cut. */
        bool is_beyond = options->most_rows && shown->rows.len >= options->most_rows &&
                         !(row->width && share >= 1);
        if (share >= options->percent_limit && !is_beyond)
            TRY(vec_push(&shown->rows, row));
        else
            shown->left_out++;
    }
    return 0;
}

static void put_heading(const struct shown_table *shown, struct buf *out)
{
    struct histogram *histogram = shown->histogram;
    const struct histogram_table *whole = shown->whole;
    const struct histogram_sums *sums = &whole->sums;
    SCRATCH_BUF(line, out->failed);
    if (histogram->options->view == VIEW_BRANCHES)
        buf_printf(&line, "%" PRIu64 " taken branch%s in ", sums->count,
                   sums->count == 1 ? "" : "es");
    uint64_t samples = histogram->options->view == VIEW_MEMORY ? sums->count : whole->samples;
    buf_printf(&line, "%" PRIu64 " sample%s of ", samples, plural(samples));
    for (uint32_t i = 0; i < whole->width; i++) {
        buf_puts(&line, i ? ", " : "");
        buf_puts(&line, replay_event_name(&histogram->replay, whole->first_event + i));
        if (histogram->options->view == VIEW_GROUP)
            buf_printf(&line, " (period %" PRIu64 ")", whole->periods[i]);
    }
    if (sums->judged)
        buf_printf(&line, "; %.2f%% mispredicted", share_of(sums->mispredicted, sums->judged));
    if (whole->by_latency && sums->timed)
        buf_printf(&line, "; shares are of their latency, %" PRIu64 " cycles", sums->cycles);
    histogram_comment(histogram, out, "%s", buf_text(&line));
}

static void put_periods(const uint64_t *periods, size_t count, struct json *json)
{
    json_open_array(json, "periods", JSON_FLAT);
    for (size_t i = 0; i < count; i++)
        json_put_u64(json, NULL, periods[i]);
    json_close_array(json);
}

static void put_json(const struct shown_table *shown, const struct table *table, struct json *json)
{
    const struct histogram_table *whole = shown->whole;
    enum histogram_view view = shown->histogram->options->view;
    json_open_object(json, NULL, JSON_LINES);
    json_open_array(json, "events", JSON_FLAT);
    for (uint32_t i = 0; i < whole->width; i++)
        json_put_string(json, NULL,
                        replay_event_name(&shown->histogram->replay, whole->first_event + i));
    json_close_array(json);
    json_put_u64(json, "samples", view == VIEW_MEMORY ? whole->sums.count : whole->samples);
    if (view == VIEW_GROUP)
        put_periods(whole->periods, whole->width, json);
    else if (view == VIEW_BRANCHES)
        json_put_u64(json, "branches", whole->sums.count);
    else
        json_put_u64(json, whole->by_latency ? "weight" : "period", whole->sums.cost);
    json_open_array(json, "rows", JSON_LINES);
    for (size_t i = 0; i < shown->rows.len; i++) {
        json_open_object(json, NULL, JSON_FLAT);
        if (view == VIEW_GROUP)
            put_periods(shown->rows.items[i]->periods, whole->width, json);
        table_row_to_json(table, i, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void put_table(struct shown_table *shown, struct json *json)
{
    const struct histogram *histogram = shown->histogram;
    struct table table = {get_field, shown, shown->rows.len};
    add_figures(shown, &table);
    for (size_t i = 0; i < histogram->keys.len; i++) {
        enum histogram_key key = histogram->keys.items[i];
        const struct key_info *info = &histogram_key_info[key];
        if (is_worth_showing(shown, key))
            table_add(&table, (struct column){(int)key, info->name, info->title,
                                              .right = info->shown != SHOWN_AS_TEXT});
    }
    if (histogram->options->json) {
        put_json(shown, &table, json);
        return;
    }
    buf_puts(json->out, shown->whole > histogram->tables.items ? "\n" : "");
    put_heading(shown, json->out);
    if (table.rows)
        histogram_put_table(histogram, &table, NULL, json);
    if (shown->left_out)
        histogram_comment(histogram, json->out, "%zu more row%s; --percent-limit 0 shows all",
                          shown->left_out, plural(shown->left_out));
}

static int put_tables(struct histogram *histogram, struct json *json)
{
    if (histogram->options->json)
        json_open_array(json, "tables", JSON_LINES);
    if (!histogram->tables.len)
        histogram_comment(histogram, json->out, "no samples");
    const struct histogram_row *next = histogram->rows.items;
    vec_each(whole, &histogram->tables) {
        GUARD(shown_table_fini) struct shown_table shown = {histogram, whole};
        TRY(next ? choose_rows(&shown, &next) : 0);
        put_table(&shown, json);
    }
    if (histogram->options->json)
        json_close_array(json);
    return 0;
}

int histogram_write(struct histogram *histogram, struct buf *out)
{
    const struct replay *replay = &histogram->replay;
    struct json json = {.out = out};
    if (histogram->options->json) {
        json_open_object(&json, NULL, JSON_LINES);
        json_put_u64(&json, "schema", SCHEMA);
        json_put_u64(&json, "lost", replay->lost);
        json_put_u64(&json, "throttled", replay->throttled);
        json_put_u64(&json, "filtered", replay->filtered);
        json_put_bool(&json, "incomplete", replay->damage != NULL);
    }
    TRY((histogram->options->view == VIEW_CACHE_LINES ? cache_lines_write : put_tables)(histogram,
                                                                                        &json));
    if (replay->lost)
        histogram_comment(histogram, out, "%" PRIu64 " record%s lost", replay->lost,
                          plural(replay->lost));
    if (replay->filtered)
        histogram_comment(histogram, out,
                          "the filters drop %" PRIu64 " sample%s, which count in no share",
                          replay->filtered, plural(replay->filtered));
    vec_each(note, &replay->notes.lines)
        histogram_comment(histogram, out, "note: %s", *note);
    if (histogram->options->json) {
        json_put_strings(&json, "notes", &replay->notes.lines);
        json_close_object(&json);
    }
    return out->failed || replay->reader.arena.failed ? -ENOMEM : 0;
}
