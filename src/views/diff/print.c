/* A diff as text and as JSON. */
#include "model/profile/summary.h"
#include "views/diff/diff.h"
#include "views/report/report.h"

enum {
    SCHEMA = 1
};

static const char *const side_names[SIDES] = {"before", "after"};

static const char *verdict(const struct cost_change *change)
{
    return !change_is_significant(change) ? "no-difference"
           : change_size(change) > 0      ? "higher"
                                          : "lower";
}

enum diff_field {
    PERIOD_BEFORE,
    PERIOD_AFTER,
    SIZE,
    NOISE,
    RELATIVE,
    FILE_NAME,
    NAME,
};

struct diff_table {
    VEC(const struct cost_change *) rows;
    bool is_time;
};

static struct table_value amount(const struct diff_table *shown, double value, const char *sign,
                                 struct buf *scratch)
{
    buf_puts(scratch, sign);
    buf_fixed(scratch, shown->is_time ? value / NS_PER_MS : value, shown->is_time);
    return value_text(buf_text(scratch));
}

static struct table_value relative(const struct cost_change *change, struct buf *scratch)
{
    if (!change_is_significant(change))
        return value_text("within noise");
    if (!change->periods[BEFORE] || !change->periods[AFTER])
        return value_text(change->periods[AFTER] ? "new" : "gone");
    buf_printf(scratch, "%+.1f%%", 100 * change_size(change) / (double)change->periods[BEFORE]);
    return value_text(buf_text(scratch));
}

static struct table_value get_cell(void *context, size_t row, int field, struct buf *scratch)
{
    const struct diff_table *shown = context;
    const struct cost_change *change = shown->rows.items[row];
    double size = change_size(change);
    enum style style = !change_is_significant(change) ? STYLE_FAINT
                       : size > 0                     ? STYLE_BAD
                                                      : STYLE_GOOD;
    switch (field) {
    case PERIOD_BEFORE:
    case PERIOD_AFTER:
        return amount(shown, (double)change->periods[field], "", scratch);
    case SIZE:
        return value_styled(amount(shown, size, size > 0 ? "+" : "", scratch), style);
    case NOISE:
        return value_styled(amount(shown, change->noise, "+-", scratch), STYLE_FAINT);
    case RELATIVE:
        return value_styled(relative(change, scratch), style);
    case FILE_NAME:
        return value_styled(value_text(change->file), STYLE_FAINT);
    default:
        return value_text(change->brief);
    }
}

static void add_side(const struct diff *diff, int side, const struct look *look, struct buf *out)
{
    const struct profile *profile = diff->profiles[side];
    GUARD(buf_fini) struct buf line = {0};
    buf_printf(&line, "%s: %s, ", side_names[side], profile->input);
    summary_event(profile, diff->events[side], &line);
    report_flush_comment(look, STYLE_STRONG, &line, out);
    buf_puts(&line, "  ");
    summary_trust(profile, diff->events[side], &line);
    report_flush_comment(look, STYLE_PLAIN, &line, out);
    vec_each(note, &profile->notes.lines) {
        if (side == AFTER && string_vec_has(&diff->profiles[BEFORE]->notes.lines, *note))
            continue;
        buf_printf(&line, "  note: %s", *note);
        report_flush_comment(look, STYLE_WARNING, &line, out);
    }
}

static bool is_shown(const struct diff *diff, const struct cost_change *change, double limit)
{
    return change_is_significant(change) ||
           percent_of(change->periods[BEFORE], diff->whole.periods[BEFORE]) >= limit ||
           percent_of(change->periods[AFTER], diff->whole.periods[AFTER]) >= limit;
}

void diff_text(const struct diff *diff, double percent_limit, const struct look *look,
               struct buf *out)
{
    struct diff_table shown = {
        .is_time = profile_total(diff->profiles[AFTER], diff->events[AFTER]).is_time};
    out->failed |= vec_push(&shown.rows, &diff->whole) < 0;
    vec_each(change, &diff->changes)
        if (is_shown(diff, change, percent_limit))
            out->failed |= vec_push(&shown.rows, change) < 0;
    add_side(diff, BEFORE, look, out);
    add_side(diff, AFTER, look, out);
    buf_printf(out, "#\n# %s cost, in %s. The noise is that of sampling, not of the runs.\n",
               diff->inclusive ? "Total" : "Self", shown.is_time ? "ms" : "events");
    struct table table = {get_cell, &shown, shown.rows.len};
    static const char *const titles[] = {"#   Before", "    After", "   Change", "   Noise",
                                         "Relative",   " File",     " Function"};
    for (int field = 0; field <= NAME; field++)
        table_add(&table, (struct column){field, .title = titles[field], .right = field < FILE_NAME,
                                          .prefix = field >= RELATIVE ? " " : NULL});
    struct look titled = *look;
    titled.titles = true;
    table_to_text(&table, &titled, out);
    size_t left_out = diff->changes.len + 1 - shown.rows.len;
    if (left_out)
        buf_printf(out, "# and %zu more within noise, which --percent-limit 0 shows\n", left_out);
    vec_fini(&shown.rows);
}

static void add_change(const struct cost_change *change, const char *key, struct json *json)
{
    json_open_object(json, key, JSON_FLAT);
    if (!key) {
        json_put_string(json, "name", change->name);
        json_put_string(json, "file", change->file);
        json_put_bool(json, "kernel", change->in_kernel);
    }
    json_put_u64(json, "before", change->periods[BEFORE]);
    json_put_u64(json, "after", change->periods[AFTER]);
    json_put_u64(json, "samples_before", change->samples[BEFORE]);
    json_put_u64(json, "samples_after", change->samples[AFTER]);
    json_put_double(json, "change", change_size(change));
    json_put_double(json, "noise", change->noise);
    json_put_string(json, "verdict", verdict(change));
    json_close_object(json);
}

void diff_json(const struct diff *diff, struct buf *out)
{
    struct event_total total = profile_total(diff->profiles[AFTER], diff->events[AFTER]);
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "event", total.name);
    json_put_string(&json, "unit", total.is_time ? "ns" : "");
    json_put_string(&json, "cost", diff->inclusive ? "total" : "self");
    for (int side = 0; side < SIDES; side++) {
        json_open_object(&json, side_names[side], JSON_LINES);
        json_put_string(&json, "file", diff->profiles[side]->input);
        json_put_u64(&json, "lost", diff->profiles[side]->lost);
        json_put_strings(&json, "notes", &diff->profiles[side]->notes.lines);
        json_close_object(&json);
    }
    add_change(&diff->whole, "all", &json);
    json_open_array(&json, "functions", JSON_LINES);
    vec_each(change, &diff->changes)
        add_change(change, NULL, &json);
    json_close_array(&json);
    json_close_object(&json);
}
