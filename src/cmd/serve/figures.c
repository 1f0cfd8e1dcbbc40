#include "cmd/serve/figures.h"

#include "cmd/serve/labels.h"

struct reader {
    const struct ledger *ledger;
    uint32_t place;
    enum cpu_level level;
};

static struct series_count read_series(void *context, uint32_t index)
{
    const struct reader *r = context;
    const struct series *series = &ledger_set(r->ledger)->plan->series.items[index];
    const struct ledger_row *row = ledger_find(r->ledger, index, r->place);
    if (series->absent.reason)
        return (struct series_count){.missing = series->absent.reason};
    if (!row)
        return (struct series_count){.missing = "it is not counted on every CPU"};
    double ratio = ledger_row_running_ratio(row);
    if (row->absence || ratio == 0)
        return (struct series_count){.missing = "it was not counted since the last scrape"};
    uint64_t count = total_count(&row->total) - (row->is_level ? 0 : total_count(&row->older));
    return (struct series_count){.value = (double)count * series->part->scale,
                                 .estimated = ratio < 1,
                                 .partial = r->place != PLACE_ALL && r->level < BY_DIE};
}

static const char *keep(struct figures *figures, const struct buf *text)
{
    figures->arena.failed |= text->failed;
    return text->len ? arena_strdup(&figures->arena, buf_text(text)) : NULL;
}

static const char *remark_on(struct figures *figures, const struct measured *measured)
{
    GUARD(buf_fini) struct buf caveats = {0};
    GUARD(buf_fini) struct buf labels = {0};
    for (unsigned rest = measured->flags; rest; rest &= rest - 1)
        if ((rest & -rest) != MEASURE_SYSTEM_WIDE)
            buf_join(&caveats, ",", measure_flag_key(rest & -rest));
    if (measured->result.reason)
        label_add(&labels, "reason", measured->result.reason);
    else if (caveats.len)
        label_add(&labels, "caveat", buf_text(&caveats));
    return keep(figures, &labels);
}

static int add_figure(void *context, const struct ledger *ledger,
                      const struct planned_metric *measure, uint32_t place)
{
    struct figures *figures = context;
    const struct metric *metric = measure->metric;
    struct reader reader = {ledger, place, figures->context->selection->breakdown.cpu};
    struct measured measured =
        measure_evaluate(measure, ledger_set(ledger)->plan, read_series, &reader,
                         (double)(ledger->time - ledger->older_time), &figures->arena);
    struct base_unit unit = base_unit_of(metric->unit);
    GUARD(buf_fini) struct buf labels = {0};
    label_add(&labels, "metric", metric->name);
    if (metric->pmu)
        label_add(&labels, "pmu", metric->pmu);
    if (*unit.name)
        label_add(&labels, "unit", unit.name);
    if (*ledger->labels)
        buf_join(&labels, ",", ledger->labels);
    labels_add_place(&labels, &figures->context->places.places.items[place], reader.level);
    struct figure figure = {keep(figures, &labels), remark_on(figures, &measured),
                            measured.result.reason != NULL, measured.result.value * unit.factor};
    return figures->arena.failed ? -ENOMEM : vec_push(&figures->all, figure);
}

int figures_add(struct figures *figures, const struct ledger *ledger)
{
    return ledger_visit_metrics(ledger, add_figure, figures);
}

void figures_fini(struct figures *figures)
{
    vec_fini(&figures->all);
    arena_fini(&figures->arena);
}
