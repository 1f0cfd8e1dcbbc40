#include "base/scratch.h"
#include "cmd/stat/explain/decode.h"
#include "cmd/stat/explain/explain.h"
#include "cmd/stat/explain/explanation.h"

enum {
    SCHEMA = 1
};

static void add_multiplexing(struct json *json, enum multiplexing multiplexing)
{
    if (multiplexing == MULTIPLEXING_UNKNOWN)
        json_put_string(json, "multiplexed", NULL);
    else
        json_put_bool(json, "multiplexed", multiplexing == MULTIPLEXING_YES);
}

static void add_excludes(struct json *json, const struct perf_event_attr *attr)
{
    const struct {
        bool set;
        const char *name;
    } excludes[] = {{attr->exclude_user, "user"}, {attr->exclude_kernel, "kernel"},
                    {attr->exclude_hv, "hv"},     {attr->exclude_idle, "idle"},
                    {attr->exclude_host, "host"}, {attr->exclude_guest, "guest"}};
    json_open_array(json, "exclude", JSON_FLAT);
    array_each(exclude, excludes)
        if (exclude->set)
            json_put_string(json, NULL, exclude->name);
    json_close_array(json);
}

static void add_decoded(struct json *json, const struct decoded_event *decoded)
{
    json_open_object(json, "decoded", JSON_FLAT);
    json_open_object(json, "fields", JSON_FLAT);
    vec_each(field, &decoded->fields)
        json_put_hex(json, field->name, field->value);
    json_close_object(json);
    json_put_hex(json, "unknown_bits", decoded->unknown);
    json_put_string(json, "equivalent", decoded->equivalent);
    json_put_string(json, "known_as", decoded->known_as);
    json_close_object(json);
}

static int add_open(struct json *json, struct stat_request *request,
                    const struct explanation *explanation, const struct planned_open *planned,
                    struct tally_error *err)
{
    static const char *const keys[PERF_CONFIGS] = {"config", "config1", "config2", "config3",
                                                   "config4"};
    const struct perf_event_attr *attr = &planned->member->attr.f;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "pmu", planned->part->pmu->name);
    json_put_u64(json, "type", attr->type);
    for (unsigned i = 0; i < PERF_CONFIGS; i++)
        if (i < 3 || planned_open_config(planned, i))
            json_put_hex(json, keys[i], planned_open_config(planned, i));
    struct cpuset cpus;
    planned_open_cpus(explanation, planned, &cpus);
    json_open_array(json, "cpus", JSON_FLAT);
    cpuset_each(cpu, &cpus)
        json_put_int(json, NULL, cpu);
    json_close_array(json);
    json_put_bool(json, "per_cpu", plan_group_per_cpu(planned->group));
    json_put_string(json, "scope", scope_name(planned->series->scope));
    add_excludes(json, attr);
    if (attr->precise_ip)
        json_put_u64(json, "precise", attr->precise_ip);
    if (planned->group->leader_flags & MOD_PINNED)
        json_put_bool(json, "pinned", true);
    if (planned->group_number) {
        json_put_u64(json, "group", planned->group_number);
        json_put_bool(json, "leader", planned->member == planned->group->members.items);
    }
    add_multiplexing(json, planned_open_multiplexing(explanation, planned));
    if (planned_open_pass(explanation, planned))
        json_put_u64(json, "pass", planned_open_pass(explanation, planned));
    if (planned->part->probe)
        json_put_string(json, "probe", planned->part->probe->where);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        json_put_u64(json, "bp_type", attr->bp_type);

    GUARD(decoded_fini) struct decoded_event decoded = {0};
    int rc = decode_raw(&request->selection.events, planned->series->event, planned->part, &decoded,
                        err);
    if (rc > 0 && !planned->series->hidden)
        add_decoded(json, &decoded);
    json_close_object(json);
    return rc;
}

static int add_event(struct json *json, struct stat_request *request,
                     struct explanation *explanation, const struct planned_open *first,
                     const struct planned_open *end, struct tally_error *err)
{
    const struct series *series = first->series;
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "event",
                    series->pmu && !series->hidden ? series->event->name : series->name);
    json_put_string(json, "scope", scope_name(series->scope));
    if (series->hidden)
        json_put_bool(json, "added", true);
    if (series->cgroup)
        json_put_string(json, "cgroup", series->cgroup->name);
    if (series->event->filter)
        json_put_string(json, "filter", series->event->filter);
    json_put_string(json, "unit", series_unit(series));
    json_put_double(json, "scale", series->part ? series->part->scale : 1);
    if (series->part && series->part->snapshot)
        json_put_bool(json, "snapshot", true);
    SCRATCH_BUF(note, json->out->failed);
    notes_describe_series(series, &note);
    if (series->absent.reason) {
        json_put_string(json, "state", state_name(series->absent.state));
        json_put_string(json, "reason", absence_text(&series->absent, &explanation->arena));
    } else if (note.len) {
        json_put_string(json, "note", buf_text(&note));
    }
    json_open_array(json, "opens", JSON_LINES);
    for (const struct planned_open *planned = first; planned < end; planned++)
        if (planned->member)
            TRY(add_open(json, request, explanation, planned, err));
    json_close_array(json);
    if (series->event->source == SOURCE_POWERCAP) {
        json_open_array(json, "files", JSON_LINES);
        for (const struct planned_open *planned = first; planned < end; planned++)
            json_put_string(json, NULL, planned->part->zone->energy_path);
        json_close_array(json);
    }
    json_close_object(json);
    return 0;
}

static void add_metric(struct json *json, const struct metric *metric)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "name", metric->name);
    if (metric->pmu)
        json_put_string(json, "pmu", metric->pmu);
    json_put_string(json, "unit", metric->unit);
    json_put_string(json, "formula", metric->text);
    if (metric->unavailable)
        json_put_string(json, "reason", metric->unavailable);
    if (metric->threshold) {
        SCRATCH_BUF(threshold, json->out->failed);
        formula_print(metric->threshold, &threshold);
        json_put_string(json, "threshold", buf_text(&threshold));
    }
    json_open_array(json, "events", JSON_FLAT);
    for (size_t i = 0; i < metric->input_count; i++)
        json_put_string(json, NULL, metric->inputs[i].name);
    json_close_array(json);
    json_close_object(json);
}

int explain_json(struct stat_request *request, struct buf *out, struct tally_error *err)
{
    GUARD(explanation_fini) struct explanation explanation;
    TRY(explanation_build(&explanation, request, err));
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "target", explanation.counted);
    json_put_string(&json, "duration", explanation.duration);
    if (explanation.passes)
        json_put_u64(&json, "passes", explanation.passes);
    json_put_u64(&json, "descriptors", explanation.descriptors);
    json_put_u64(&json, "descriptor_limit", explanation.descriptor_limit);
    json_open_array(&json, "events", JSON_LINES);
    for (size_t first = 0, end = 0; first < explanation.opens.len; first = end) {
        const struct planned_open *opens = explanation.opens.items;
        while (end < explanation.opens.len && planned_open_same_event(&opens[first], &opens[end]))
            end++;
        TRY(add_event(&json, request, &explanation, opens + first, opens + end, err));
    }
    json_close_array(&json);
    json_open_array(&json, "metrics", JSON_LINES);
    vec_each(metric, &request->selection.metrics.chosen)
        add_metric(&json, metric);
    json_close_array(&json);
    json_open_array(&json, "pmus", JSON_LINES);
    vec_each(demand, &explanation.demands) {
        json_open_object(&json, NULL, JSON_FLAT);
        json_put_string(&json, "pmu", demand->pmu->name);
        json_put_u64(&json, "counters_needed", demand->needed);
        if (demand->counters)
            json_put_u64(&json, "counters", demand->counters);
        add_multiplexing(&json, demand->multiplexing);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_put_strings(&json, "notes", &explanation.notes.lines);
    json_close_object(&json);
    return explanation_check(&explanation, err);
}
