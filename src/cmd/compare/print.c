#include "cmd/compare/print.h"

#include <math.h>

#include "base/escape.h"
#include "base/scratch.h"

enum comparison_field {
    FIELD_NAME,
    FIELD_MEDIAN,
    FIELD_UNIT,
    FIELD_SPREAD,
    FIELD_OUTLIERS,
    FIELD_RATIO,
    FIELD_INTERVAL,
    FIELD_VERDICT,
};

struct comparison_line {
    const struct compared_command *compared;
    size_t quantity;
};

/* A row for each quantity of each command, the baseline's commands first. */
struct comparison_table {
    const struct comparison *comparison;
    VEC(struct comparison_line) lines;
    size_t first; /* the line that the table starts with */
};

static void page_fini(struct comparison_table *page)
{
    vec_fini(&page->lines);
}

/* Scales a value to a unit that suits it, and returns that unit. */
static const char *scale(const char *unit, double *value)
{
    static const char *const times[] = {"ns", "us", "ms", "s"};
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB"};
    bool is_size = streq(unit, "bytes");
    if (streq(unit, "msec"))
        *value *= NS_PER_MS;
    else if (!is_size && !streq(unit, "ns"))
        return unit;
    size_t step = 0;
    for (; step + 1 < ARRAY_LEN(times) && *value >= 1000; step++)
        *value /= is_size ? 1024 : 1000;
    return is_size ? sizes[step] : times[step];
}

/* The number of decimals that shows `digits` significant digits of a value of this size. */
static int decimals_for(double size, int digits, int most)
{
    int decimals = digits - 1;
    for (size = fabs(size); size >= 10 && decimals > 0; decimals--)
        size /= 10;
    for (; size > 0 && size < 1 && decimals < most; decimals++)
        size *= 10;
    return decimals;
}

static int ratio_decimals(const struct estimate *estimate)
{
    double detail = estimate->exact ? estimate->ratio - 1 : estimate->high - estimate->low;
    int decimals = isfinite(detail) ? decimals_for(detail, 2, 6) : 2;
    return decimals < 2 ? 2 : decimals;
}

static void add_ratio(struct buf *out, double ratio, int decimals)
{
    if (fabs(ratio) < 1e9)
        buf_fixed(out, ratio, decimals);
    else
        buf_puts(out, ratio < 0 ? "-inf" : "inf");
}

/* As a percentage, or as a multiple once that is easier to read. */
static void add_change(struct buf *out, double ratio, const char *rise, const char *fall)
{
    double percent = 100 * fabs(ratio - 1);
    bool multiple = ratio >= 2;
    if (fabs(ratio) < 1e9) {
        buf_fixed(out, multiple ? ratio : percent,
                  multiple ? decimals_for(ratio, 3, 2) : decimals_for(percent, 2, 6));
        buf_puts(out, multiple ? "x " : "% ");
    }
    buf_puts(out, ratio > 1 ? rise : fall);
}

/* An interval that reaches beyond this ratio is too wide to show that the commands are alike. */
#define WIDEST_CONCLUSIVE 1.25

static struct table_value estimate_cell(const struct estimate *estimate, size_t quantity, int field,
                                        struct buf *text)
{
    if (!estimate->known)
        return value_none();
    bool same = estimate->verdict == VERDICT_NO_DIFFERENCE;
    enum style style = same ? STYLE_FAINT : STYLE_STRONG;
    int decimals = ratio_decimals(estimate);
    if (field == FIELD_RATIO) {
        add_ratio(text, estimate->ratio, decimals);
    } else if (field == FIELD_INTERVAL && estimate->exact) {
        buf_puts(text, "exact");
        style = STYLE_FAINT;
    } else if (field == FIELD_INTERVAL) {
        add_ratio(text, estimate->low, decimals);
        buf_puts(text, " to ");
        add_ratio(text, estimate->high, decimals);
        style = STYLE_FAINT;
    } else if (same) {
        bool wide = estimate->high > WIDEST_CONCLUSIVE || estimate->low < 1 / WIDEST_CONCLUSIVE;
        buf_puts(text, wide ? "too noisy to tell" : "no difference");
    } else {
        add_change(text, estimate->ratio, "higher", "lower");
        /* For an event or a metric, a higher value may be better, so the style is neutral. */
        style = quantity >= OWN_QUANTITIES           ? STYLE_ACCENT
                : estimate->verdict == VERDICT_LOWER ? STYLE_GOOD
                                                     : STYLE_BAD;
    }
    return value_styled(value_text(buf_text(text)), style);
}

static struct table_value get_cell(void *context, size_t row, int field, struct buf *text)
{
    const struct comparison_table *page = context;
    const struct comparison_line *line = &page->lines.items[page->first + row];
    const struct compared_quantity *quantity = &page->comparison->quantities.items[line->quantity];
    const struct quantity_samples *measure = &line->compared->measures[line->quantity];
    const struct sample_summary *summary = &measure->summary;
    if (field == FIELD_NAME)
        return value_text(quantity->name);
    if (!summary->count)
        return field == FIELD_MEDIAN ? value_styled(value_text("no value"), STYLE_WARNING)
                                     : value_none();
    double median = summary->median;
    const char *unit = scale(quantity->unit, &median);
    switch (field) {
    case FIELD_MEDIAN:
        return value_real(median, quantity->step == 1 && !*unit ? 0 : decimals_for(median, 3, 9));
    case FIELD_UNIT:
        buf_puts(text, unit);
        if (quantity->estimated && !line->compared->saved)
            buf_join(text, " ", "(estimate)");
        return value_text(buf_text(text));
    case FIELD_SPREAD:
        return summary->count < 2 || (median == 0 && summary->spread > 0)
                   ? value_none()
                   : value_real(median == 0 ? 0 : 100 * summary->spread / fabs(summary->median), 1);
    case FIELD_OUTLIERS:
        return value_styled(value_whole(summary->outliers),
                            summary->outliers * 5 > summary->count ? STYLE_WARNING : STYLE_FAINT);
    default:
        return estimate_cell(&measure->estimate, line->quantity, field, text);
    }
}

static bool is_reference(const struct comparison *comparison,
                         const struct compared_command *compared)
{
    vec_each(command, &comparison->commands)
        if (command->reference == compared)
            return true;
    return false;
}

static void add_lines(struct comparison_table *page, const struct compared_command *compared,
                      struct buf *out)
{
    for (size_t i = 0; i < page->comparison->quantities.len; i++)
        if (compared->measures[i].summary.count ||
            (page->comparison->quantities.items[i].asked && !compared->saved))
            out->failed |= vec_push(&page->lines, (struct comparison_line){compared, i}) < 0;
}

static struct table make_table(struct comparison_table *page, struct buf *out)
{
    static const struct column columns[] = {
        {FIELD_NAME},
        {FIELD_MEDIAN, .title = "  median", .right = true, .grouped = true},
        {FIELD_UNIT},
        {FIELD_SPREAD, .title = " spread", .suffix = "%", .right = true},
        {FIELD_OUTLIERS, .title = "outliers", .right = true},
        {FIELD_RATIO, .title = "ratio", .prefix = " ", .right = true},
        {FIELD_INTERVAL, .title = " interval", .prefix = " "},
        {FIELD_VERDICT, .title = " verdict", .prefix = " "},
    };
    const struct comparison *comparison = page->comparison;
    vec_each(saved, &comparison->saved)
        if (is_reference(comparison, saved))
            add_lines(page, saved, out);
    vec_each(command, &comparison->commands)
        add_lines(page, command, out);
    struct table table = {get_cell, page, page->lines.len};
    array_each(column, columns)
        if (column->field < FIELD_RATIO || (comparison->intervals && comparison->rounds > 1))
            table_add(&table, *column);
    return table;
}

static void add_ending(const struct comparison *comparison, struct buf *out)
{
    static const char *const endings[] = {"", ", until the intervals were tight",
                                          ", until the time was up", ", until a signal came",
                                          ", until one failed"};
    buf_printf(out, "%zu %srun%s%s in ", comparison->rounds,
               comparison->commands.len > 1 ? "interleaved " : "", plural(comparison->rounds),
               comparison->commands.len > 1 ? " of each" : "");
    double elapsed = (double)comparison->elapsed_ns;
    const char *unit = scale("ns", &elapsed);
    buf_fixed(out, elapsed, decimals_for(elapsed, 2, 1));
    buf_printf(out, " %s%s.", unit, endings[comparison->end_reason]);
}

static void add_confidence(const struct comparison *comparison, struct buf *out)
{
    if (comparison->intervals && comparison->rounds < 2)
        buf_puts(out, "A ratio needs two runs of each.");
    else if (comparison->intervals)
        buf_printf(out, "The %zu intervals hold together with at least 95%% confidence.",
                   comparison->intervals);
}

void print_gate(const struct comparison *comparison, const struct gate *gate,
                const struct compared_command *command, struct buf *out)
{
    static const char *const outcomes[] = {"passed", "undecided, so passed", "FAILED",
                                           "cannot be checked"};
    const struct estimate *estimate = &command->measures[gate->quantity].estimate;
    enum gate_state state = gate_state(gate, command);
    buf_printf(out, "Gate %s=%g%% %s: ", comparison->quantities.items[gate->quantity].name,
               gate->percent, outcomes[state]);
    if (state == GATE_UNMEASURED) {
        buf_printf(out, "%s or %s has fewer than two values.", command->label,
                   command->reference->label);
        return;
    }
    double bound = state == GATE_TRIPPED ? estimate->low : estimate->high;
    buf_printf(out, "command %s ", command->label);
    if (bound == 1) {
        buf_puts(out, "is no higher.");
        return;
    }
    const char *qualifier = state == GATE_TRIPPED || bound < 1 ? "at least " : "at most ";
    buf_printf(out, "%s%s", state == GATE_UNDECIDED ? "may be " : "is ",
               state == GATE_UNDECIDED || estimate->exact || fabs(bound) >= 1e9 ? "" : qualifier);
    add_change(out, bound, "higher", "lower");
    buf_puts(out, state == GATE_UNDECIDED ? "; more runs would tell." : ".");
}

typedef void sentence_writer(const struct look *look, enum style style, const char *text,
                             struct buf *out);

static void add_footer(const struct comparison *comparison, const struct look *look,
                       sentence_writer *write, struct buf *out)
{
    static const enum style gate_styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_BAD, STYLE_BAD};
    SCRATCH_BUF(text, out->failed);
    add_ending(comparison, &text);
    write(look, STYLE_PLAIN, buf_text(&text), out);
    buf_clear(&text);
    add_confidence(comparison, &text);
    if (text.len)
        write(look, STYLE_PLAIN, buf_text(&text), out);
    vec_each(note, &comparison->notes.lines) {
        bool warns = after_prefix(*note, "warning: ");
        buf_clear(&text);
        buf_printf(&text, "%s%s", warns ? "" : "note: ", *note);
        write(look, warns ? STYLE_WARNING : STYLE_FAINT, buf_text(&text), out);
    }
    vec_each(gate, &comparison->gates) {
        vec_each(command, &comparison->commands) {
            if (!command->reference)
                continue;
            buf_clear(&text);
            print_gate(comparison, gate, command, &text);
            write(look, gate_styles[gate_state(gate, command)], buf_text(&text), out);
        }
    }
}

static void write_text(const struct look *look, enum style style, const char *text, struct buf *out)
{
    look_text(look, style, text, out);
    buf_putc(out, '\n');
}

/* Names the command's reference, where that is not obvious. */
static void add_reference(const struct comparison *comparison,
                          const struct compared_command *compared, struct buf *out)
{
    if (compared->reference && (comparison->baseline || comparison->commands.len > 2))
        buf_printf(out, "  (against %s)", compared->reference->label);
    buf_putc(out, '\n');
}

static const char *copy_line(const char *from, struct buf *out)
{
    size_t len = strcspn(from, "\n");
    len += from[len] != '\0';
    buf_puts(out, "  ");
    buf_add(out, from, len);
    return from + len;
}

/* One table, so that all its columns line up, with the commands put between its rows. */
void print_text(const struct comparison *comparison, bool colour, struct buf *out)
{
    struct look look = {.colour = colour, .thousands = ",", .titles = true};
    GUARD(page_fini) struct comparison_table page = {comparison};
    SCRATCH_BUF(rows, out->failed);
    struct table table = make_table(&page, out);
    table_to_text(&table, &look, &rows);
    const char *at = copy_line(buf_text(&rows), out);
    vec_each(line, &page.lines) {
        if (line == page.lines.items || line->compared != line[-1].compared) {
            buf_printf(out, "%s%s: ", line == page.lines.items ? "" : "\n", line->compared->label);
            look_text(&look, STYLE_STRONG, line->compared->line, out);
            add_reference(comparison, line->compared, out);
        }
        at = copy_line(at, out);
    }
    buf_putc(out, '\n');
    add_footer(comparison, &look, write_text, out);
}

static void write_markdown(const struct look *look, enum style style, const char *text,
                           struct buf *out)
{
    const char *mark = style == STYLE_BAD || style == STYLE_WARNING ? "**" : "";
    buf_printf(out, "- %s", mark);
    escape_markdown(out, text);
    buf_printf(out, "%s\n", mark);
}

void print_markdown(const struct comparison *comparison, struct buf *out)
{
    struct look look = {.thousands = ","};
    GUARD(page_fini) struct comparison_table page = {comparison};
    struct table table = make_table(&page, out);
    size_t columns = table.column_count;
    for (; page.first < page.lines.len; page.first += table.rows) {
        const struct comparison_line *lines = page.lines.items + page.first;
        for (table.rows = 1; page.first + table.rows < page.lines.len &&
                             lines[table.rows].compared == lines->compared;)
            table.rows++;
        table.column_count = lines->compared->reference ? columns : FIELD_RATIO;
        buf_printf(out, "**%s:** ", lines->compared->label);
        escape_markdown_code(out, lines->compared->line);
        add_reference(comparison, lines->compared, out);
        buf_putc(out, '\n');
        table_to_markdown(&table, &look, out);
        buf_putc(out, '\n');
    }
    add_footer(comparison, &look, write_markdown, out);
}
