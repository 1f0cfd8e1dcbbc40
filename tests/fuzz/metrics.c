/*
 * Formulas, metric files and vendors' tables. An input that starts with '[' or '{' is a table, and
 * after a form feed may have its mapfile.csv and then its standard events. Any other is a formula.
 */
#include <math.h>

#include "fuzz.h"
#include "metrics/metric/metric.h"

enum {
    MOST_TRIED = 16 /* of a table's events, and of its metrics */
};

static struct metric_count count_by_name(void *context, const struct metric_input *input)
{
    return (struct metric_count){(double)(strlen(input->name) % 7 * 1000)};
}

/* A result file holds the formula as text, which must give the same figure. */
static void check_metric(const struct metric *metric)
{
    GUARD(metrics_fini) struct metrics restored = {0};
    struct metric_value value = metric_evaluate(metric, count_by_name, NULL, 1e9, &restored.arena);
    CHECK(value.reason ? isnan(value.value) : isfinite(value.value));
    if (metric->unavailable)
        return;
    CHECK(metrics_restore(&restored, metric->name, metric->unit, metric->text, NULL) == 0);
    const struct metric *copy = restored.chosen.items;
    struct metric_value again = metric_evaluate(copy, count_by_name, NULL, 1e9, &restored.arena);
    CHECK(value.reason ? again.reason != NULL : again.value == value.value);
}

static int choose(const struct metric_options *options, struct tables *tables,
                  struct event_list *events)
{
    GUARD(metrics_fini) struct metrics metrics = {0};
    struct tally_error err = {0};
    int rc = metrics_choose(&metrics, options, tables, events, &err);
    check_error(rc, &err);
    TRY(rc);
    vec_each(metric, &metrics.chosen)
        check_metric(metric);
    return 0;
}

static int take_formula(const char *text, struct tables *tables, struct event_list *events)
{
    GUARD(metrics_fini) struct metrics restored = {0};
    struct tally_error err = {0};
    int rc = metrics_restore(&restored, "m", "", text, &err);
    check_error(rc, &err);
    if (rc == 0)
        check_metric(restored.chosen.items);

    GUARD(metric_options_fini) struct metric_options options = {0};
    CHECK(vec_push(&options.definitions, arena_printf(&restored.arena, "m=%s", text)) == 0);
    CHECK(tables_attach(tables, &events->pmus, NULL) == 0);
    return choose(&options, tables, events);
}

static int take_tables(struct cursor input, struct tables *tables, struct event_list *events)
{
    fuzz_file("tables/model/table.json", fuzz_part(&input, '\f'));
    fuzz_file("tables/mapfile.csv", input.left ? fuzz_part(&input, '\f') : cursor_of(".*,1,model"));
    fuzz_file("tables/standard.json", input.left ? input : cursor_of("[]"));
    CHECK(vec_push(&tables->paths, arena_printf(&tables->arena, "%s/tables", fuzz_folder())) == 0);
    struct tally_error err = {0};
    int rc = tables_attach(tables, &events->pmus, &err);
    check_error(rc, &err);
    TRY(rc);
    for (size_t i = 0; i < min_u64(tables->events.len, MOST_TRIED); i++) {
        struct resolved_event event;
        const char *name = tables->events.items[i].name;
        check_error(event_list_look_up(events, name, LOOKUP_OWN_NAMES, &event, &err), &err);
    }
    GUARD(metric_options_fini) struct metric_options options = {0};
    for (size_t i = 0; i < min_u64(tables->metrics.len, MOST_TRIED); i++)
        CHECK(vec_push(&options.names, pmu_json_text(&tables->metrics.items[i], "MetricName")) ==
              0);
    return choose(&options, tables, events);
}

static bool run(struct cursor input, unsigned way)
{
    GUARD(tables_fini) struct tables tables = {0};
    GUARD(event_list_fini) struct event_list events;
    event_list_init(&events);
    bool is_table = *input.at == '[' || *input.at == '{';
    return (is_table ? take_tables(input, &tables, &events)
                     : take_formula(input.at, &tables, &events)) == 0;
}

const struct fuzz_target metrics_target = {"metrics", run, 1, fuzz_make_machine};
