#include "views/diff/print.h"

#include "base/escape.h"
#include "model/profile/summary.h"
#include "views/report/report.h"

enum {
    SCHEMA = 1,
    MARKDOWN_ROWS = 50, /* a comment on a pull request is limited in size */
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
    LINE,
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

static struct table_value line_of(const struct cost_change *change, struct buf *scratch)
{
    const uint32_t *lines = change->lines;
    if (change->source)
        buf_printf(scratch, "%s:%u", source_name(change->source), lines[AFTER] ?: lines[BEFORE]);
    if (lines[BEFORE] && lines[BEFORE] != lines[AFTER])
        buf_printf(scratch, lines[AFTER] ? " (was %u)" : " (before)", lines[BEFORE]);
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
    case LINE:
        return line_of(change, scratch);
    default:
        return value_text(change->brief);
    }
}

static struct event_total shown_total(const struct diff *diff)
{
    const struct diff_run *run = diff->sides[AFTER].items;
    return profile_total(&run->profile, run->event);
}

/* Writes a line that is not part of the table, and empties it. */
typedef void remark_writer(const struct look *look, enum style style, struct buf *line,
                           struct buf *out);

static void write_list_item(const struct look *look, enum style style, struct buf *line,
                            struct buf *out)
{
    const char *text = buf_text(line);
    buf_puts(out, *text == ' ' ? "  - " : "- ");
    escape_markdown(out, text + strspn(text, " "));
    buf_putc(out, '\n');
    out->failed |= line->failed;
    buf_clear(line);
}

static void add_runs(const struct diff *diff, remark_writer *write, const struct look *look,
                     struct buf *out)
{
    GUARD(string_vec_fini) string_vec said = {0};
    GUARD(buf_fini) struct buf line = {0};
    for (int side = 0; side < SIDES; side++) {
        vec_each(run, &diff->sides[side]) {
            const struct profile *profile = &run->profile;
            buf_printf(&line, "%s: %s, ", side_names[side], profile->input);
            summary_event(profile, run->event, &line);
            write(look, STYLE_STRONG, &line, out);
            buf_puts(&line, "  ");
            summary_trust(profile, run->event, &line);
            write(look, STYLE_PLAIN, &line, out);
            vec_each(note, &profile->notes.lines) {
                if (string_vec_has(&said, *note))
                    continue;
                out->failed |= vec_push(&said, *note) < 0;
                buf_printf(&line, "  note: %s", *note);
                write(look, STYLE_WARNING, &line, out);
            }
        }
    }
}

static void add_gates(const diff_gate_vec *gates, remark_writer *write, const struct look *look,
                      struct buf *out)
{
    GUARD(buf_fini) struct buf line = {0};
    vec_each(gate, gates) {
        diff_gate_describe(gate, &line);
        write(look, gate->is_tripped ? STYLE_BAD : STYLE_GOOD, &line, out);
    }
}

static void add_caption(const struct diff *diff, const char *margin, struct buf *out)
{
    buf_printf(out, "%s%s cost, in %s", margin, diff->inclusive ? "Total" : "Self",
               shown_total(diff).is_time    ? "ms"
               : shown_total(diff).is_bytes ? "bytes"
                                            : "events");
    if (diff_has_repeats(diff))
        buf_printf(out, ", as the means of %zu and %zu runs. The noise covers their variation.\n",
                   diff->sides[BEFORE].len, diff->sides[AFTER].len);
    else
        buf_printf(out,
                   ". The noise is that of sampling, not of the runs.\n"
                   "%sSeveral recordings with --before and --after show how runs vary.\n",
                   margin);
}

static bool is_shown(const struct diff *diff, const struct cost_change *change, double limit)
{
    return change_is_significant(change) ||
           percent_of(change->periods[BEFORE], diff->whole.periods[BEFORE]) >= limit ||
           percent_of(change->periods[AFTER], diff->whole.periods[AFTER]) >= limit;
}

static struct table make_table(const struct diff *diff, double percent_limit,
                               struct diff_table *shown, struct buf *out)
{
    static const char *const titles[] = {"#   Before", "    After", "   Change", "   Noise",
                                         "Relative",   " File",     " Function", " Line"};
    shown->is_time = shown_total(diff).is_time;
    out->failed |= vec_push(&shown->rows, &diff->whole) < 0;
    vec_each(change, &diff->changes)
        if (is_shown(diff, change, percent_limit))
            out->failed |= vec_push(&shown->rows, change) < 0;
    struct table table = {get_cell, shown, shown->rows.len};
    for (int field = 0; field <= (diff->by_line ? LINE : NAME); field++)
        table_add(&table, (struct column){field, .title = titles[field], .right = field < FILE_NAME,
                                          .prefix = field >= RELATIVE ? " " : NULL});
    return table;
}

void diff_text(const struct diff *diff, const diff_gate_vec *gates, double percent_limit,
               const struct look *look, struct buf *out)
{
    struct diff_table shown = {0};
    struct table table = make_table(diff, percent_limit, &shown, out);
    add_runs(diff, report_flush_comment, look, out);
    buf_puts(out, "#\n");
    add_caption(diff, "# ", out);
    struct look titled = *look;
    titled.titles = true;
    table_to_text(&table, &titled, out);
    size_t left_out = diff->changes.len + 1 - shown.rows.len;
    if (left_out)
        buf_printf(out, "# and %zu more within noise, which --percent-limit 0 shows\n", left_out);
    add_gates(gates, report_flush_comment, look, out);
    vec_fini(&shown.rows);
}

void diff_markdown(const struct diff *diff, const diff_gate_vec *gates, double percent_limit,
                   struct buf *out)
{
    const struct look look = {0};
    struct diff_table shown = {0};
    struct table table = make_table(diff, percent_limit, &shown, out);
    table.columns[PERIOD_BEFORE].title = "Before";
    if (percent_limit > 0)
        table.rows = min_u64(table.rows, MARKDOWN_ROWS);
    add_gates(gates, write_list_item, &look, out);
    buf_puts(out, gates->len ? "\n" : "");
    table_to_markdown(&table, &look, out);
    buf_putc(out, '\n');
    if (table.rows <= diff->changes.len)
        buf_printf(out, "%zu smaller changes are left out.\n", diff->changes.len + 1 - table.rows);
    add_caption(diff, "", out);
    buf_putc(out, '\n');
    add_runs(diff, write_list_item, &look, out);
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
    if (change->source) {
        json_put_string(json, "source", change->source);
        json_put_u64(json, "line_before", change->lines[BEFORE]);
        json_put_u64(json, "line_after", change->lines[AFTER]);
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

void diff_json(const struct diff *diff, const diff_gate_vec *gates, struct buf *out)
{
    struct event_total total = shown_total(diff);
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "event", total.name);
    json_put_string(&json, "unit", total.is_time ? "ns" : total.is_bytes ? "bytes" : "");
    json_put_string(&json, "cost", diff->inclusive ? "total" : "self");
    json_put_string(&json, "noise_of", diff_has_repeats(diff) ? "runs" : "sampling");
    for (int side = 0; side < SIDES; side++)
        add_side(diff, side, &json);
    add_change(&diff->whole, "all", &json);
    json_open_array(&json, "gates", JSON_LINES);
    vec_each(gate, gates) {
        json_open_object(&json, NULL, JSON_FLAT);
        json_put_string(&json, "name", gate->change.name);
        json_put_double(&json, "percent", gate->percent);
        json_put_bool(&json, "tripped", gate->is_tripped);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, diff->by_line ? "lines" : "functions", JSON_LINES);
    vec_each(change, &diff->changes)
        add_change(change, NULL, &json);
    json_close_array(&json);
    json_close_object(&json);
}
