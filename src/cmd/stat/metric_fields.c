/* A metric's row in the columns of the counts. */
#include "cmd/stat/fields.h"

static struct table_value number(const struct metric_reading *reading, const char *stand_in)
{
    struct metric_value result = reading->result;
    if (result.reason)
        return value_styled(value_missing(stand_in), STYLE_BAD);
    bool doubtful =
        reading->flags & (METRIC_ESTIMATED | METRIC_DIFFERENT_TIMES | METRIC_MIXED_SCOPE);
    enum style style = doubtful ? STYLE_WARNING : STYLE_ACCENT;
    return value_styled(value_real(result.value, metric_decimals(result.value)),
                        result.over_threshold > 0 ? STYLE_BAD : style);
}

static struct table_value remark(const struct metric_reading *reading, struct buf *out)
{
    if (reading->result.over_threshold > 0)
        buf_puts(out, "over threshold");
    for (unsigned rest = reading->flags; rest; rest &= rest - 1)
        buf_join(out, ", ", metric_flag_label(rest & -rest));
    if (!out->len)
        return value_none();
    GUARD(buf_fini) struct buf words = *out;
    *out = (struct buf){.failed = words.failed};
    buf_printf(out, "(%s)", buf_text(&words));
    bool plain = !(reading->flags & ~(unsigned)(METRIC_SYSTEM_WIDE | METRIC_USER_ONLY)) &&
                 reading->result.over_threshold <= 0;
    return value_styled(value_text(buf_text(out)), plain ? STYLE_FAINT : STYLE_WARNING);
}

/* In text, a metric's value goes in the column of the counts. */
static struct table_value text_field(const struct metric_row *row, int field, struct buf *out)
{
    const struct metric *metric = row->planned->metric;
    switch (field) {
    case F_VALUE:
        return number(&row->reading, "<no value>");
    case F_UNIT:
        return value_text(metric->unit);
    case F_EVENT:
        buf_repeat(out, ' ', metric_topdown_level(metric->groups) == 2 ? 2 : 0);
        return value_text(metric_label(metric, out));
    case F_REMARK:
        return remark(&row->reading, out);
    default:
        return value_none();
    }
}

struct table_value field_of_metric(enum stat_format format, const struct metric_row *row, int field,
                                   struct buf *out)
{
    const struct metric *metric = row->planned->metric;
    const struct metric_reading *reading = &row->reading;
    if (field == F_CGROUP)
        return value_text(row->planned->cgroup ? row->planned->cgroup->name : NULL);
    if (format == FORMAT_TEXT)
        return text_field(row, field, out);
    if (field >= F_METRIC_FLAGS)
        return reading->flags & 1U << (field - F_METRIC_FLAGS) ? value_flag(true) : value_none();
    switch (field) {
    case F_METRIC:
    case F_METRIC_VALUE:
        return number(reading, "");
    case F_METRIC_LABEL: /* as perf joins them */
        buf_printf(out, *metric->unit ? "%s  " : "%s", metric->unit);
        return value_text(metric_label(metric, out));
    case F_METRIC_NAME:
    case F_CHOSEN_NAME:
        return value_text(metric->name);
    case F_METRIC_UNIT:
        return value_text(metric->unit);
    case F_METRIC_PMU:
        return value_text(metric->pmu);
    case F_METRIC_OVER:
        return reading->result.over_threshold < 0 ? value_none()
                                                  : value_flag(reading->result.over_threshold);
    case F_REASON:
        return value_text(reading->result.reason);
    default:
        return value_none();
    }
}

struct table_value field_of_metric_as_perf(const struct metric_row *row, int field, struct buf *out)
{
    switch (field) {
    case F_METRIC_MARK:
        return value_styled(value_text("#"), STYLE_FAINT);
    case F_METRIC:
        return text_field(row, F_VALUE, out);
    case F_METRIC_LABEL:
        return field_of_metric(FORMAT_CSV, row, field, out);
    case F_CGROUP:
    case F_REMARK:
        return field_of_metric(FORMAT_TEXT, row, field, out);
    default:
        return value_none();
    }
}

void field_add_metric_flags(struct table *table)
{
    table_add(table, (struct column){F_METRIC_OVER, "over_threshold"});
    for (int bit = 0; 1U << bit <= METRIC_SYSTEM_WIDE; bit++)
        table_add(table, (struct column){F_METRIC_FLAGS + bit, metric_flag_key(1U << bit)});
}
