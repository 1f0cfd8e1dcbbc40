#include "cmd/stat/fields.h"

#include "metrics/results/places.h"

void view_fini(struct row_view *view)
{
    vec_fini(&view->rows);
    vec_fini(&view->metrics);
}

int view_add(struct row_view *view, const struct row_set *set,
             bool (*test)(const struct results *, const struct result_row *))
{
    vec_each(row, &set->rows)
        if (!test || test(view->results, row))
            TRY(vec_push(&view->rows, row));
    return 0;
}

int view_add_metrics(struct row_view *view, const struct row_set *set)
{
    vec_each(row, &set->metrics)
        TRY(vec_push(&view->metrics, row));
    return 0;
}

static const struct series *series_of(const struct results *results, const struct result_row *row)
{
    return &results->plan->series.items[row->series];
}

const char *field_unit(const struct series *series)
{
    return event_is_clock(series->event) ? "msec" : series_unit(series);
}

static double shown_scale(const struct series *series)
{
    return event_is_clock(series->event) ? 1.0 / NS_PER_MS : 1;
}

static uint64_t per_run(const struct result_row *row, uint64_t total)
{
    return (total + row->runs / 2) / row->runs;
}

struct table_value field_value(const struct results *results, const struct result_row *row,
                               enum stat_format format)
{
    const struct series *series = series_of(results, row);
    if (!row_has_value(row)) {
        /* perf has two placeholders, and scripts know no third. */
        const char *text = row->state == TALLY_NOT_SUPPORTED ? "<not supported>" : "<not counted>";
        if (row->state == TALLY_NOT_PERMITTED && format == FORMAT_TEXT)
            text = "<not permitted>";
        return value_styled(value_missing(text), STYLE_BAD);
    }
    enum style style = row->state == TALLY_COUNTED ? STYLE_STRONG : STYLE_WARNING;
    if (event_is_clock(series->event) || series->part->scale != 1)
        return value_styled(value_real(row->value.mean * shown_scale(series), 2), style);
    /* A double would lose the low bits of an exact count above 2^53. */
    if (row->runs == 1 && (row->state == TALLY_COUNTED || results->unscaled))
        return value_styled(value_whole(row->total.raw), style);
    if (row->runs == 1 && row->value.mean < 0x1p63)
        return value_styled(value_whole((uint64_t)(row->value.mean + 0.5)), style);
    /* A mean of 0.3 must not read as 0. */
    bool fraction = row->value.mean < 10 && row->value.mean != (double)(int)row->value.mean;
    return value_styled(value_real(row->value.mean, fraction ? 2 : 0), style);
}

static double share_running(const struct result_row *row)
{
    if (!row->total.enabled)
        return row->state == TALLY_NEVER_SCHEDULED ? 0 : 100;
    double share = 100.0 * (double)row->total.running / (double)row->total.enabled;
    return row->total.running < row->total.enabled && share > 99.99 ? 99.99 : share;
}

static const char *levels_of(const struct series *series)
{
    switch (series->modifiers.flags & MOD_LEVELS) {
    case MOD_USER:
    case MOD_USER | MOD_HYPERVISOR:
        return "user";
    case MOD_KERNEL:
    case MOD_KERNEL | MOD_HYPERVISOR:
        return "kernel";
    case MOD_HYPERVISOR:
        return "hypervisor";
    default:
        return "all";
    }
}

static const char *source_of(const struct series *series)
{
    if (series->caveats & CAVEAT_RUSAGE)
        return "rusage";
    if (series->caveats & CAVEAT_TICKS)
        return "procfs";
    return series->caveats & CAVEAT_POWERCAP ? "powercap" : NULL;
}

static struct table_value remark(const struct results *results, const struct result_row *row,
                                 struct buf *out)
{
    const struct series *series = series_of(results, row);
    if (series_is_system_wide(series))
        buf_join(out, " ", "(system-wide)");
    /* A group's modifiers and --all-user do not show in the name. */
    bool named = (series->event->typed.flags & MOD_LEVELS) || (series->caveats & CAVEAT_USER_ONLY);
    if (!streq(levels_of(series), "all") && (!named || series->event->renamed))
        buf_printf(out, "%s(%s only)", out->len ? " " : "", levels_of(series));
    if (source_of(series) && row_has_value(row))
        buf_printf(out, "%s(from %s)", out->len ? " " : "", source_of(series));
    if (row->state == TALLY_ESTIMATED && row->total.running == row->total.enabled) {
        buf_join(out, " ", "estimated");
    } else if (row->state == TALLY_ESTIMATED) {
        buf_join(out, " ", results->unscaled ? "unscaled (" : "estimated (");
        buf_fixed(out, share_running(row), 2);
        buf_puts(out, "%)");
    }
    enum style style = row->state == TALLY_ESTIMATED ? STYLE_WARNING : STYLE_FAINT;
    return out->len ? value_styled(value_text(buf_text(out)), style) : value_none();
}

/* `place` is NULL for a total. */
static struct table_value place_field(const struct row_view *view, const struct row_place *place,
                                      unsigned cpus, int field, struct buf *out)
{
    if (field == F_TASK && view->format == FORMAT_TEXT && !(place && place->serial))
        return value_text("total");
    if (!place)
        return value_none();
    switch (field) {
    case F_TASK:
        place_label_task(place, out);
        return value_text(buf_text(out));
    case F_COMM:
        return value_text(place->comm);
    case F_PID:
        return value_whole((uint64_t)place->pid);
    case F_TID:
        return value_whole((uint64_t)place->id);
    case F_CPU_LABEL:
        place_label_cpu(place, view->results->breakdown.cpu, out);
        return value_text(buf_text(out));
    case F_CPU:
        return value_whole((uint64_t)place->cpu);
    default:
        return value_whole(cpus);
    }
}

static struct table_value metric_field(const struct results *results, const struct result_row *row,
                                       int field, struct buf *out)
{
    if (!row->has_metric)
        return value_none();
    const struct derivation *derivation = &results->derivations[row->series];
    const char *unit = series_unit(series_of(results, row));
    double shown = row->metric;
    const char *prefix = derivation->label || *unit ? "" : derive_rate_prefix(&shown);
    switch (field) {
    case F_METRIC_MARK:
        return value_styled(value_text(row->metric_estimated ? "# ~" : "#"), STYLE_FAINT);
    case F_METRIC:
        return value_styled(value_real(shown, derivation->decimals), STYLE_ACCENT);
    case F_METRIC_SIGN:
        return streq(derivation->unit, "%") ? value_styled(value_text("%"), STYLE_ACCENT)
                                            : value_none();
    case F_METRIC_LABEL:
        if (!derivation->label)
            buf_printf(out, "%s%s/sec", prefix, unit);
        return value_text(derivation->label ? derivation->label : buf_text(out));
    case F_METRIC_NAME:
        return value_text(derivation->name);
    case F_METRIC_VALUE:
        return value_real(row->metric, 6);
    case F_METRIC_UNIT:
        buf_printf(out, "%s%s", derivation->label ? "" : unit, derivation->unit);
        return value_text(buf_text(out));
    case F_METRIC_FLAGS:
        return row->metric_estimated ? value_flag(true) : value_none();
    default:
        return value_none();
    }
}

static struct table_value spread_field(const struct row_view *view, const struct result_row *row,
                                       int field)
{
    double scale = shown_scale(series_of(view->results, row));
    if (!row_has_value(row))
        return field == F_SPREAD && view->format != FORMAT_TEXT && view->format != FORMAT_JSON
                   ? value_real(0, 2)
                   : value_none();
    switch (field) {
    case F_SPREAD:
        return value_real(moments_error_percent(&row->value), 2);
    case F_DEVIATION:
        return value_real(moments_deviation(&row->value) * scale, 2);
    default:
        return value_real((field == F_MIN ? row->value.min : row->value.max) * scale, 2);
    }
}

static struct table_value cpu_list(const struct plan *plan, uint32_t series, struct buf *out)
{
    if (!plan->target.cpus || plan->series.items[series].scope == SCOPE_TASK)
        return value_none();
    /* An uncore PMU is read on a CPU of its own choosing, near those that were asked for. */
    struct cpuset cpus = {0};
    if (series_is_system_wide(&plan->series.items[series]))
        vec_each(group, &plan->groups)
            vec_each(member, &group->members)
                if (member->series == series && group->cpus)
                    cpuset_unite(&cpus, group->cpus);
    cpuset_print(cpuset_count(&cpus) ? &cpus : plan->target.cpus, out);
    return value_text(buf_text(out));
}

static struct table_value text_field(const struct row_view *view, const struct result_row *row,
                                     int field, struct buf *out)
{
    const struct series *series = series_of(view->results, row);
    switch (field) {
    case F_UNIT:
        return value_text(field_unit(series));
    case F_EVENT:
        return value_text(series->name);
    case F_CGROUP:
        return value_text(series->cgroup ? series->cgroup->name : NULL);
    case F_PMU:
        return value_text(series->pmu);
    case F_SCOPE:
        return value_text(scope_name(series->scope));
    case F_CPU_LIST:
        return cpu_list(view->results->plan, row->series, out);
    case F_PASS:
        return series->pass ? value_whole(series->pass) : value_none();
    case F_LEVELS:
        return value_text(levels_of(series));
    case F_STATE:
    case F_STATE_UNLESS_COUNTED:
        return field == F_STATE || row->state ? value_text(state_name(row->state)) : value_none();
    case F_STATE_UNLESS_EVIDENT:
        return row->state == TALLY_ESTIMATED && share_running(row) == 100
                   ? value_text(state_name(row->state))
                   : value_none();
    case F_REASON:
        if (row_has_value(row))
            return value_none();
        buf_printf(out, "%s%s%s", row->absent.reason, row->absent.fix[0] ? "; " : "",
                   row->absent.fix);
        return value_text(buf_text(out));
    case F_SOURCE:
        return value_text(row_has_value(row) ? source_of(series) : NULL);
    case F_NOTE:
        if (row_has_value(row))
            notes_describe_series(series, out);
        return value_text(out->len ? buf_text(out) : NULL);
    default:
        return remark(view->results, row, out);
    }
}

/*
 * NULL for a total. In a text table by task, also for a row that is neither a task's nor
 * system-wide.
 */
static const struct row_place *place_of(const struct row_view *view, const struct result_row *row)
{
    const struct results *results = view->results;
    const struct row_place *place = &results->places.items[row->place];
    bool is_total = row >= results->totals.rows.items &&
                    row < results->totals.rows.items + results->totals.rows.len;
    bool nowhere = view->format == FORMAT_TEXT && view->results->breakdown.task && !place->serial &&
                   !series_is_system_wide(series_of(results, row));
    return is_total || nowhere ? NULL : place;
}

static struct table_value row_field(const struct row_view *view, const struct result_row *row,
                                    int field, struct buf *out)
{
    const struct results *results = view->results;
    switch (field) {
    case F_TASK ... F_CPU_COUNT:
        return place_field(view, place_of(view, row), row->cpus, field, out);
    case F_VALUE:
        return field_value(results, row, view->format);
    case F_RAW:
        return row_has_value(row) ? value_whole(per_run(row, row->total.raw)) : value_missing("");
    case F_ENABLED:
        return value_whole(per_run(row, row->total.enabled));
    case F_RUNNING:
        return value_whole(per_run(row, row->total.running));
    case F_SHARE:
        return value_real(share_running(row), 2);
    case F_SPREAD ... F_MAX:
        return spread_field(view, row, field);
    default:
        /* perf's clients take the word after the mark for the figure. */
        if (field == F_METRIC_MARK && view->as_perf && row->has_metric &&
            row->state == TALLY_ESTIMATED)
            return value_text("#");
        if (field >= F_CHOSEN_NAME || (field >= F_METRIC_MARK && field <= F_METRIC_UNIT))
            return metric_field(results, row, field, out);
        return text_field(view, row, field, out);
    }
}

struct table_value view_get(void *context, size_t index, int field, struct buf *out)
{
    const struct row_view *view = context;
    const struct results *results = view->results;
    if (field == F_TIME)
        return view->in_summary ? value_text("summary")
                                : value_real((double)view->time_ns / NS_PER_SEC, 9);
    if (field == F_NOTES)
        return value_text(index == 0 ? view->notes : NULL);
    if (index < view->rows.len)
        return row_field(view, view->rows.items[index], field, out);
    const struct metric_row *row = view->metrics.items[index - view->rows.len];
    if (field > F_CPU_COUNT && view->as_perf)
        return field_of_metric_as_perf(row, field, out);
    if (field > F_CPU_COUNT)
        return field_of_metric(view->format, row, field, out);
    return place_field(view, row->place == PLACE_ALL ? NULL : &results->places.items[row->place],
                       row->cpus, field, out);
}

struct table view_table(struct row_view *view)
{
    return (struct table){
        .get = view_get, .context = view, .rows = view->rows.len + view->metrics.len};
}
