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

static struct event_total shown_total(const struct diff *diff)
{
    const struct diff_run *run = diff->sides[AFTER].items;
    return profile_total(&run->profile, run->event);
}

/* `said` has the notes of the runs before it, which are not repeated. */
static void add_run(const struct diff_run *run, int side, string_vec *said, const struct look *look,
                    struct buf *out)
{
    const struct profile *profile = &run->profile;
    GUARD(buf_fini) struct buf line = {0};
    buf_printf(&line, "%s: %s, ", side_names[side], profile->input);
    summary_event(profile, run->event, &line);
    report_flush_comment(look, STYLE_STRONG, &line, out);
    buf_puts(&line, "  ");
    summary_trust(profile, run->event, &line);
    report_flush_comment(look, STYLE_PLAIN, &line, out);
    vec_each(note, &profile->notes.lines) {
        if (string_vec_has(said, *note))
            continue;
        out->failed |= vec_push(said, *note) < 0;
        buf_printf(&line, "  note: %s", *note);
        report_flush_comment(look, STYLE_WARNING, &line, out);
    }
}

static void add_heading(const struct diff *diff, const struct look *look, struct buf *out)
{
    GUARD(string_vec_fini) string_vec said = {0};
    for (int side = 0; side < SIDES; side++)
        vec_each(run, &diff->sides[side])
            add_run(run, side, &said, look, out);
    buf_printf(out, "#\n# %s cost, in %s", diff->inclusive ? "Total" : "Self",
               shown_total(diff).is_time ? "ms" : "events");
    if (diff_has_repeats(diff))
        buf_printf(out, ", as the means of %zu and %zu runs. The noise covers their variation.\n",
                   diff->sides[BEFORE].len, diff->sides[AFTER].len);
    else
        buf_puts(out, ". The noise is that of sampling, not of the runs.\n"
                      "# Several recordings with --before and --after show how runs vary.\n");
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
    struct diff_table shown = {.is_time = shown_total(diff).is_time};
    out->failed |= vec_push(&shown.rows, &diff->whole) < 0;
    vec_each(change, &diff->changes)
        if (is_shown(diff, change, percent_limit))
            out->failed |= vec_push(&shown.rows, change) < 0;
    add_heading(diff, look, out);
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

static void add_side(const struct diff *diff, int side, struct json *json)
{
    GUARD(string_vec_fini) string_vec files = {0};
    GUARD(string_vec_fini) string_vec notes = {0};
    uint64_t lost = 0;
    bool incomplete = false;
    vec_each(run, &diff->sides[side]) {
        json->out->failed |= vec_push(&files, run->profile.input) < 0;
        lost += run->profile.lost;
        incomplete |= run->profile.damage != NULL;
        vec_each(note, &run->profile.notes.lines)
            json->out->failed |= !string_vec_has(&notes, *note) && vec_push(&notes, *note) < 0;
    }
    json_open_object(json, side_names[side], JSON_LINES);
    json_put_string(json, "file", diff->sides[side].items->profile.input);
    json_put_strings(json, "files", &files);
    json_put_u64(json, "lost", lost);
    json_put_bool(json, "incomplete", incomplete);
    json_put_strings(json, "notes", &notes);
    json_close_object(json);
}

void diff_json(const struct diff *diff, struct buf *out)
{
    struct event_total total = shown_total(diff);
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "event", total.name);
    json_put_string(&json, "unit", total.is_time ? "ns" : "");
    json_put_string(&json, "cost", diff->inclusive ? "total" : "self");
    json_put_string(&json, "noise_of", diff_has_repeats(diff) ? "runs" : "sampling");
    for (int side = 0; side < SIDES; side++)
        add_side(diff, side, &json);
    add_change(&diff->whole, "all", &json);
    json_open_array(&json, "functions", JSON_LINES);
    vec_each(change, &diff->changes)
        add_change(change, NULL, &json);
    json_close_array(&json);
    json_close_object(&json);
}
