/* --format json: one document. docs/output.md describes its members. */
#include <sys/utsname.h>

#include "base/scratch.h"
#include "cmd/stat/fields.h"
#include "cmd/stat/report.h"
#include "sys/job.h"
#include "target/selection/describe.h"

enum {
    SCHEMA = 1
};

static void add_place_columns(struct table *table, const struct stat_request *request)
{
    if (request->selection.breakdown.task) {
        table_add(table,
                  (struct column){F_TASK, task_level_key(request->selection.breakdown.task)});
        table_add(table, (struct column){F_COMM, "comm"});
        table_add(table, (struct column){F_PID, "pid"});
    }
    if (request->selection.breakdown.task == BY_THREAD)
        table_add(table, (struct column){F_TID, "tid"});
    if (request->selection.breakdown.cpu)
        table_add(table,
                  (struct column){request->selection.breakdown.cpu == BY_CPU ? F_CPU : F_CPU_LABEL,
                                  cpu_level_key(request->selection.breakdown.cpu)});
    if (request->selection.breakdown.cpu > BY_CPU)
        table_add(table, (struct column){F_CPU_COUNT, "cpus"});
    table_add(table, (struct column){F_CGROUP, "cgroup"});
}

static void add_counters(struct stat_report *report, const struct results *results,
                         const struct row_set *set, const char *key, bool spread)
{
    GUARD(view_fini) struct row_view view = {.results = results, .format = FORMAT_JSON};
    report->out.failed |= view_add(&view, set, NULL) < 0;
    struct table table = view_table(&view);
    table_add(&table, (struct column){F_EVENT, "event"});
    add_place_columns(&table, report->request);
    const struct column columns[] = {
        {F_PMU, "pmu"},
        {F_SCOPE, "scope"},
        {F_CPU_LIST, "cpu_list"},
        {F_STATE, "state"},
        {F_VALUE, "value"},
        {F_RAW, "raw"},
        {F_UNIT, "unit"},
        {F_ENABLED, "time_enabled_ns"},
        {F_RUNNING, "time_running_ns"},
        {F_LEVELS, "levels"},
        {F_PASS, "pass"},
        {F_REASON, "reason"},
        {F_SOURCE, "source"},
        {F_NOTE, "note"},
    };
    array_each(column, columns)
        table_add(&table, *column);
    if (spread) {
        table_add(&table, (struct column){F_DEVIATION, "stddev"});
        table_add(&table, (struct column){F_SPREAD, "spread_percent"});
        table_add(&table, (struct column){F_MIN, "min"});
        table_add(&table, (struct column){F_MAX, "max"});
    }
    table_to_json(&table, key, &report->json);
}

/* A metric that was asked for takes the place of a derived figure of its name. */
static bool has_metric(const struct results *results, const struct result_row *row)
{
    vec_each(metric, &results->metrics->chosen)
        if (row->has_metric && streq(metric->name, results->derivations[row->series].name))
            return false;
    return row->has_metric;
}

static void add_input(struct json *json, const char *event, double value)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "event", event);
    json_put_double(json, "value", value);
    json_close_object(json);
}

static void add_derived_formula(struct json *json, const struct results *results,
                                const struct row_set *set, const struct result_row *row)
{
    const struct derivation *derivation = &results->derivations[row->series];
    const struct series *series = results->plan->series.items;
    const struct result_row *base = results_find(set, derivation->divisor, row->place);
    SCRATCH_BUF(formula, json->out->failed);
    derive_print(results->plan, derivation, row->series, &formula);
    json_put_string(json, "formula", buf_text(&formula));
    json_open_array(json, "inputs", JSON_FLAT);
    add_input(json, series[row->series].name, row->value.mean);
    if (base)
        add_input(json, series[base->series].name, base->value.mean);
    json_close_array(json);
}

static void add_formula(struct json *json, const struct metric_row *row)
{
    const struct metric *metric = row->planned->metric;
    if (!metric->text || !row->reading.inputs)
        return;
    json_put_string(json, "formula", metric->text);
    json_open_array(json, "inputs", JSON_FLAT);
    for (size_t i = 0; i < metric->value_inputs; i++)
        add_input(json, metric->inputs[i].name, row->reading.inputs[i]);
    json_close_array(json);
}

static void add_metrics(struct stat_report *report, const struct results *results,
                        const struct row_set *set, const char *key)
{
    struct json *json = &report->json;
    GUARD(view_fini) struct row_view view = {.results = results, .format = FORMAT_JSON};
    report->out.failed |= view_add(&view, set, has_metric) < 0 || view_add_metrics(&view, set) < 0;
    struct table table = view_table(&view);
    table_add(&table, (struct column){F_METRIC_NAME, "name"});
    table_add(&table, (struct column){F_METRIC_VALUE, "value"});
    table_add(&table, (struct column){F_METRIC_UNIT, "unit"});
    table_add(&table, (struct column){F_EVENT, "event"});
    table_add(&table, (struct column){F_METRIC_PMU, "pmu"});
    add_place_columns(&table, report->request);
    table_add(&table, (struct column){F_REASON, "reason"});
    field_add_metric_flags(&table);
    json_open_array(json, key, JSON_LINES);
    for (size_t i = 0; i < table.rows; i++) {
        size_t row = (i + view.rows.len) % table.rows; /* those that were asked for come first */
        json_open_object(json, NULL, JSON_FLAT);
        table_row_to_json(&table, row, json);
        if (row < view.rows.len)
            add_derived_formula(json, results, set, view.rows.items[row]);
        else
            add_formula(json, view.metrics.items[row - view.rows.len]);
        json_close_object(json);
    }
    json_close_array(json);
}

static void add_rows(struct stat_report *report, const struct results *results, bool spread)
{
    json_put_u64(&report->json, "elapsed_ns", (uint64_t)(results->elapsed.mean + 0.5));
    add_counters(report, results, results_shown(results), "counters", spread);
    if (results_have_parts(results))
        add_counters(report, results, &results->totals, "totals", spread);
    add_metrics(report, results, results_shown(results), "metrics");
    if (results_have_parts(results))
        add_metrics(report, results, &results->totals, "total_metrics");
}

static void begin(struct stat_report *report)
{
    struct json *json = &report->json;
    json_open_object(json, NULL, JSON_LINES);
    json_put_u64(json, "schema", SCHEMA);
    json_open_array(json, "command", JSON_FLAT);
    for (char *const *word = report->request->selection.argv; word && *word; word++)
        json_put_string(json, NULL, *word);
    json_close_array(json);
    struct utsname system;
    if (uname(&system) == 0)
        json_put_string(json, "host", system.nodename);
    job_to_json(json);
}

void document_interval(struct stat_report *report, const struct results *results, uint64_t time_ns)
{
    struct json *json = &report->json;
    if (!report->intervals) {
        begin(report);
        json_open_array(json, "intervals", JSON_LINES);
    }
    json_open_object(json, NULL, JSON_LINES);
    json_put_u64(json, "time_ns", time_ns);
    add_rows(report, results, false);
    json_close_object(json);
}

void document_final(struct stat_report *report, const struct results *results)
{
    struct json *json = &report->json;
    const struct run_outcome *outcome = report->outcome;
    if (report->intervals)
        json_close_array(json);
    else
        begin(report);
    json_put_string(json, "target", buf_text(&outcome->counted));
    json_put_int(json, "exit_status", outcome->exit_status);
    if (outcome->ended_by)
        json_put_string(json, "ended_by", outcome->ended_by);
    if (outcome->passes)
        json_put_u64(json, "passes", outcome->passes);
    bool repeats = request_repeats(report->request);
    if (repeats) {
        json_put_u64(json, "runs", outcome->runs);
        json_put_double(json, "elapsed_stddev_ns", moments_deviation(&results->elapsed));
        json_open_array(json, "run_elapsed_ns", JSON_FLAT);
        vec_each(ns, &outcome->run_ns)
            json_put_u64(json, NULL, *ns);
        json_close_array(json);
    }
    if (outcome->user_ns.count) {
        json_put_u64(json, "user_ns", (uint64_t)outcome->user_ns.mean);
        json_put_u64(json, "system_ns", (uint64_t)outcome->system_ns.mean);
        json_put_u64(json, "peak_memory_bytes", (uint64_t)outcome->peak_bytes.mean);
        json_put_bool(json, "peak_memory_is_upper_bound", outcome->peak_is_bound);
    }
    add_rows(report, results, repeats);
    if (report->bottlenecks.len)
        json_put_strings(json, "bottlenecks", &report->bottlenecks);
    regions_to_json(&outcome->regions, json);
    json_put_strings(json, "notes", &report->notes->lines);
    json_close_object(json);
}
