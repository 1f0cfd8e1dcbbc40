/* A merged job as text and as JSON. docs/parallel.md describes both. */
#include <inttypes.h>
#include <math.h>

#include "base/escape.h"
#include "base/scratch.h"
#include "cmd/merge/merge.h"

enum {
    SCHEMA = 1,
    OUTLIERS_SHOWN = 4,
};

static const char *state_of(const struct merge *merge, const struct merged_quantity *quantity)
{
    if (!quantity->points.len)
        return state_name(quantity->absent_state);
    return merge_count_missing(merge, quantity) ? "partial"
           : quantity->estimated                ? "estimated"
                                                : "counted";
}

static bool is_whole(long double value)
{
    return value >= 0 && value < 0x1p64L && value == (long double)(uint64_t)value;
}

enum merge_field {
    SUM,
    MIN,
    MEAN,
    MAX,
    UNIT,
    IMBALANCE,
    EVENT,
    REMARK,
};

struct quantity_rows {
    const struct merge *merge;
    VEC(const struct merged_quantity *) quantities;
};

static void add_remarks(const struct merge *merge, const struct merged_quantity *quantity,
                        struct buf *out)
{
    const struct rank_spread *spread = &quantity->spread;
    for (size_t i = 0; i < min_u64(spread->outliers.len, OUTLIERS_SHOWN); i++) {
        const struct rank_value *point = &quantity->points.items[spread->outliers.items[i]];
        buf_puts(out, i ? ", " : "outlying: ");
        merge_name_source(merge, point->source, out);
        if (merge->hosts > 1)
            buf_printf(out, " on %s", merge->sources.items[point->source].host);
        if (spread->median > 0)
            buf_printf(out, " (%+.0f%%)", 100 * ((double)point->value / spread->median - 1));
    }
    if (spread->outliers.len > OUTLIERS_SHOWN)
        buf_printf(out, " and %zu more", spread->outliers.len - OUTLIERS_SHOWN);
    if (quantity->shared)
        buf_join(out, "; ", "once for each host");
    if (quantity->estimated)
        buf_join(out, "; ", "estimated");
    size_t count = quantity->points.len + quantity->shared;
    if (count && count < merge->sources.len)
        buf_printf(out, "%sonly %zu of %zu ranks", out->len ? "; " : "", count, merge->sources.len);
}

static struct table_value get(void *context, size_t row, int field, struct buf *scratch)
{
    const struct quantity_rows *rows = context;
    const struct merged_quantity *quantity = rows->quantities.items[row];
    const struct rank_spread *spread = &quantity->spread;
    bool is_elapsed = !quantity->region && quantity->is_member;
    bool in_ns = streq(quantity->unit, "ns");
    if (field == EVENT) {
        buf_printf(scratch, "%s%s%s", is_elapsed ? "elapsed" : quantity->event,
                   *quantity->cgroup ? " in " : "", quantity->cgroup);
        return value_text(buf_text(scratch));
    }
    if (!quantity->points.len) {
        buf_printf(scratch, "<%s>", state_of(rows->merge, quantity));
        return field == SUM ? value_styled(value_text(buf_text(scratch)), STYLE_BAD) : value_none();
    }
    switch (field) {
    case UNIT:
        return value_text(in_ns ? "msec" : quantity->unit);
    case IMBALANCE:
        return value_real(100 * spread->imbalance, 1);
    case REMARK:
        add_remarks(rows->merge, quantity, scratch);
        return scratch->len ? value_styled(value_text(buf_text(scratch)), STYLE_WARNING)
                            : value_none();
    default:
        break;
    }
    long double value = (long double[]){spread->sum, spread->min, spread->mean, spread->max}[field];
    struct table_value shown =
        !*quantity->unit && field != MEAN && is_whole(value)
            ? value_whole((uint64_t)value)
            : value_real((double)value / (in_ns ? (double)NS_PER_MS : 1), *quantity->unit ? 3 : 1);
    return field == SUM && is_elapsed
               ? value_none()
               : value_styled(shown, field == SUM ? STYLE_STRONG : STYLE_PLAIN);
}

static void add_table(struct quantity_rows *rows, const struct look *look, struct buf *out)
{
    struct table table = {get, rows, rows->quantities.len};
    static const char *const titles[] = {"sum", "min", "mean", "max"};
    for (int field = SUM; field <= MAX; field++)
        table_add(&table, (struct column){field, .title = titles[field], .width = field ? 12 : 16,
                                          .right = true, .grouped = true});
    table_add(&table, (struct column){UNIT, .width = 4});
    table_add(&table,
              (struct column){IMBALANCE, .title = "imbalance", .suffix = "%", .right = true});
    table_add(&table, (struct column){EVENT, .title = " event", .prefix = " "});
    table_add(&table, (struct column){REMARK, .prefix = " "});
    struct look titled = *look;
    titled.titles = true;
    buf_putc(out, '\n');
    table_to_text(&table, &titled, out);
}

static void add_metric_lines(const struct merge *merge, const char *region, size_t *at,
                             const struct look *look, struct buf *out)
{
    SCRATCH_BUF(text, out->failed);
    for (bool first = true; *at < merge->values.len && merge->values.items[*at].region == region;
         ++*at) {
        const struct merged_metric *value = &merge->values.items[*at];
        const struct metric *metric = &merge->metrics.chosen.items[value->metric];
        const struct metric_subject *origin = &merge->origins.items[value->metric];
        /* Nearly every event has a rate, which would double the table. */
        if (*origin->event && streq(metric->name, "rate"))
            continue;
        buf_repeat(out, '\n', first);
        first = false;
        buf_clear(&text);
        if (value->result.reason)
            buf_printf(&text, "%16s", "<no value>");
        else
            buf_printf(&text, "%16.*f", metric_decimals(value->result.value), value->result.value);
        look_text(look, value->result.reason ? STYLE_BAD : STYLE_ACCENT, buf_text(&text), out);
        buf_clear(&text);
        buf_printf(&text, " %-4s ", metric->unit);
        metric_label(metric, &text);
        buf_printf(&text, "%s%s%s%s%s", *origin->cgroup ? " in " : "", origin->cgroup,
                   value->estimated ? "  estimated" : "", value->result.reason ? "  " : "",
                   value->result.reason ?: "");
        buf_puts(&text, value->adds_hosts ? "  summed over the hosts" : "");
        escape_terminal(out, buf_text(&text));
        buf_putc(out, '\n');
    }
}

void merge_text(const struct merge *merge, const struct look *look, struct buf *out)
{
    SCRATCH_BUF(line, out->failed);
    struct quantity_rows rows = {merge};
    uint64_t ranks = merge->sources.len + merge->missing;
    buf_puts(&line, " Merged: ");
    if (merge->missing)
        buf_printf(&line, "%zu of ", merge->sources.len);
    buf_printf(&line, "%" PRIu64 " rank%s on %zu host%s", ranks, plural(ranks), merge->hosts,
               plural(merge->hosts));
    buf_putc(out, '\n');
    look_text(look, STYLE_STRONG, buf_text(&line), out);
    buf_putc(out, '\n');
    for (size_t at = 0, value = 0; at < merge->quantities.len;) {
        const struct merged_quantity *first = &merge->quantities.items[at];
        rows.quantities.len = 0;
        for (const struct merged_quantity *end = merge_end_of_region(merge, first);
             &merge->quantities.items[at] < end; at++)
            out->failed |= vec_push(&rows.quantities, &merge->quantities.items[at]) < 0;
        if (first->region) {
            buf_puts(out, "\n Region ");
            look_text(look, STYLE_ACCENT, first->region, out);
            buf_putc(out, '\n');
        }
        add_table(&rows, look, out);
        add_metric_lines(merge, first->region, &value, look, out);
    }
    vec_fini(&rows.quantities);
    buf_putc(out, '\n');
    vec_each(note, &merge->notes.lines) {
        look_text(look, STYLE_WARNING, " note: ", out);
        escape_terminal(out, *note);
        buf_putc(out, '\n');
    }
}

static void put_amount(struct json *json, const char *key, long double value)
{
    if (is_whole(value))
        json_put_u64(json, key, (uint64_t)value);
    else
        json_put_double(json, key, (double)value);
}

static void put_rank(const struct merge *merge, const char *key, uint32_t source, struct json *json)
{
    if (merge->sources.items[source].rank != NO_RANK)
        json_put_u64(json, key, merge->sources.items[source].rank);
}

static void add_spread(const struct merge *merge, const struct merged_quantity *quantity,
                       struct json *json)
{
    const struct rank_spread *spread = &quantity->spread;
    static const char *const keys[] = {"sum", "min", "mean", "max", "median", "imbalance"};
    const long double values[] = {spread->sum, spread->min,    spread->mean,
                                  spread->max, spread->median, spread->imbalance};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        put_amount(json, keys[i], quantity->points.len ? values[i] : NAN);
    json_put_u64(json, "count", quantity->points.len);
    if (!quantity->points.len)
        return;
    put_rank(merge, "min_rank", spread->min_source, json);
    put_rank(merge, "max_rank", spread->max_source, json);
    json_open_array(json, "outliers", JSON_FLAT);
    vec_each(outlier, &spread->outliers) {
        const struct rank_value *point = &quantity->points.items[*outlier];
        json_open_object(json, NULL, JSON_FLAT);
        put_rank(merge, "rank", point->source, json);
        json_put_string(json, "file", merge->sources.items[point->source].path);
        json_put_string(json, "host", merge->sources.items[point->source].host);
        put_amount(json, "value", point->value);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_counter(const struct merge *merge, const struct merged_quantity *quantity,
                        struct json *json)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "event", quantity->event);
    if (*quantity->cgroup)
        json_put_string(json, "cgroup", quantity->cgroup);
    json_put_string(json, "scope", quantity->scope);
    json_put_string(json, "state", state_of(merge, quantity));
    json_put_string(json, "unit", quantity->unit);
    add_spread(merge, quantity, json);
    if (quantity->shared)
        json_put_u64(json, "shared", quantity->shared);
    if (quantity->reason && *quantity->reason)
        json_put_string(json, "reason", quantity->reason);
    json_close_object(json);
}

static void add_quantities(const struct merge *merge, const struct merged_quantity *first,
                           const struct merged_quantity *end, struct json *json)
{
    for (; first < end && first->is_member; first++) {
        json_open_object(json, first->event, JSON_FLAT);
        add_spread(merge, first, json);
        json_close_object(json);
    }
    json_open_array(json, "counters", JSON_LINES);
    for (; first < end; first++)
        add_counter(merge, first, json);
    json_close_array(json);
}

static void add_metrics(const struct merge *merge, const char *region, size_t *at,
                        struct json *json)
{
    json_open_array(json, "metrics", JSON_LINES);
    for (; *at < merge->values.len && merge->values.items[*at].region == region; ++*at) {
        const struct merged_metric *value = &merge->values.items[*at];
        const struct metric *metric = &merge->metrics.chosen.items[value->metric];
        const struct metric_subject *origin = &merge->origins.items[value->metric];
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "name", metric->name);
        json_put_double(json, "value", value->result.value);
        json_put_string(json, "unit", metric->unit);
        if (metric->pmu)
            json_put_string(json, "pmu", metric->pmu);
        if (*origin->event)
            json_put_string(json, "event", origin->event);
        if (*origin->cgroup)
            json_put_string(json, "cgroup", origin->cgroup);
        if (value->result.reason)
            json_put_string(json, "reason", value->result.reason);
        if (value->estimated)
            json_put_bool(json, "estimated", true);
        if (value->adds_hosts)
            json_put_bool(json, "summed_over_hosts", true);
        json_close_object(json);
    }
    json_close_array(json);
}

void merge_json(const struct merge *merge, struct buf *out)
{
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_u64(&json, "files", merge->files);
    json_put_u64(&json, "ranks", merge->sources.len);
    json_put_u64(&json, "hosts", merge->hosts);
    const struct merged_quantity *first = merge->quantities.items;
    const struct merged_quantity *end =
        first && !first->region ? merge_end_of_region(merge, first) : first;
    size_t value = 0;
    add_quantities(merge, first, end, &json);
    add_metrics(merge, NULL, &value, &json);
    json_open_array(&json, "regions", JSON_LINES);
    for (first = end; first && first <= vec_last(&merge->quantities); first = end) {
        end = merge_end_of_region(merge, first);
        json_open_object(&json, NULL, JSON_LINES);
        json_put_string(&json, "name", first->region);
        add_quantities(merge, first, end, &json);
        add_metrics(merge, first->region, &value, &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "problems", JSON_LINES);
    vec_each(problem, &merge->problems) {
        json_open_object(&json, NULL, JSON_FLAT);
        json_put_string(&json, "kind", problem->kind);
        json_put_string(&json, "file", problem->path);
        json_put_string(&json, "message", problem->text);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_put_strings(&json, "notes", &merge->notes.lines);
    json_close_object(&json);
}
