#include "cmd/serve/metric_samples.h"

#include "base/scratch.h"
#include "cmd/serve/labels.h"

struct collector_reader {
    const struct collector *collector;
    uint32_t place;
    enum cpu_level level;
    const uint32_t *cpu_places;
};

static struct series_count read_series(void *context, uint32_t index)
{
    const struct collector_reader *r = context;
    const struct series *series = &collector_set(r->collector)->plan->series.items[index];
    const struct collector_row *row = collector_find(r->collector, index, r->place);
    if (series->absent.reason)
        return (struct series_count){.missing = series->absent.reason};
    if (!row)
        return (struct series_count){.missing = "it is not counted on every CPU"};
    double ratio = collector_row_running_ratio(row);
    if (row->absence || ratio == 0)
        return (struct series_count){.missing = "it was not counted since the last scrape"};
    uint64_t count = total_count(&row->total) - (row->is_level ? 0 : total_count(&row->older));
    return (struct series_count){.value = (double)count * series->part->scale,
                                 .estimated = ratio < 1,
                                 .partial = r->place != PLACE_ALL && r->level < BY_DIE,
                                 .place = r->place,
                                 .cpu_places = r->place == PLACE_ALL ? NULL : r->cpu_places};
}

static const char *keep(struct metric_samples *samples, const struct buf *text)
{
    samples->arena.failed |= text->failed;
    return text->len ? arena_strdup(&samples->arena, buf_text(text)) : NULL;
}

static const char *remark_on(struct metric_samples *samples, const struct metric_reading *reading)
{
    SCRATCH_BUF(caveats, samples->arena.failed);
    GUARD(buf_fini) struct buf labels = {0};
    for (unsigned rest = reading->flags; rest; rest &= rest - 1)
        if ((rest & -rest) != METRIC_SYSTEM_WIDE)
            buf_join(&caveats, ",", metric_flag_key(rest & -rest));
    if (reading->result.reason)
        label_add(&labels, "reason", reading->result.reason);
    else if (caveats.len)
        label_add(&labels, "caveat", buf_text(&caveats));
    return keep(samples, &labels);
}

static int add_sample(void *context, const struct collector *collector,
                      const struct planned_metric *planned, uint32_t place)
{
    struct metric_samples *samples = context;
    const struct metric *metric = planned->metric;
    struct collector_reader reader = {collector, place, samples->context->selection->breakdown.cpu,
                                      samples->context->places.cpu_places};
    struct metric_reading reading =
        planned_metric_evaluate(planned, collector_set(collector)->plan, read_series, &reader,
                                (double)(collector->time - collector->older_time), &samples->arena);
    struct base_unit unit = base_unit_of(metric->unit);
    GUARD(buf_fini) struct buf labels = {0};
    label_add(&labels, "metric", metric->name);
    if (metric->pmu)
        label_add(&labels, "pmu", metric->pmu);
    if (*unit.name)
        label_add(&labels, "unit", unit.name);
    if (*collector->labels)
        buf_join(&labels, ",", collector->labels);
    labels_add_place(&labels, &samples->context->places.places.items[place], reader.level);
    struct metric_sample sample = {keep(samples, &labels), remark_on(samples, &reading),
                                   reading.result.reason != NULL,
                                   reading.result.value * unit.factor};
    return samples->arena.failed ? -ENOMEM : vec_push(&samples->all, sample);
}

int metric_samples_add(struct metric_samples *samples, const struct collector *collector)
{
    return collector_visit_metrics(collector, add_sample, samples);
}

void metric_samples_fini(struct metric_samples *samples)
{
    vec_fini(&samples->all);
    arena_fini(&samples->arena);
}
