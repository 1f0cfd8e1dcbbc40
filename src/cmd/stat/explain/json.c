#include "cmd/stat/explain/decode.h"
#include "cmd/stat/explain/explain.h"
#include "cmd/stat/explain/outline.h"

enum {
    SCHEMA = 1
};

static void add_sharing(struct json *json, enum sharing sharing)
{
    if (sharing == SHARING_UNKNOWN)
        json_put_string(json, "multiplexed", NULL);
    else
        json_put_bool(json, "multiplexed", sharing == SHARING_YES);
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

static void add_decoded(struct json *json, const struct decoded *decoded)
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

static int add_open(struct json *json, struct stat_request *request, const struct outline *outline,
                    const struct opening *opening, struct tally_error *err)
{
    static const char *const keys[PERF_CONFIGS] = {"config", "config1", "config2", "config3"};
    const struct perf_event_attr *attr = &opening->member->attr.f;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "pmu", opening->part->pmu->name);
    json_put_u64(json, "type", attr->type);
    for (unsigned i = 0; i < PERF_CONFIGS; i++)
        if (i < 3 || opening_config(opening, i))
            json_put_hex(json, keys[i], opening_config(opening, i));
    struct cpuset cpus;
    opening_cpus(outline, opening, &cpus);
    json_open_array(json, "cpus", JSON_FLAT);
    cpuset_each(cpu, &cpus)
        json_put_int(json, NULL, cpu);
    json_close_array(json);
    json_put_bool(json, "per_cpu", plan_group_per_cpu(opening->group));
    json_put_string(json, "scope", scope_name(opening->series->scope));
    add_excludes(json, attr);
    if (attr->precise_ip)
        json_put_u64(json, "precise", attr->precise_ip);
    if (opening->group->leader_flags & MOD_PINNED)
        json_put_bool(json, "pinned", true);
    if (opening->group_number) {
        json_put_u64(json, "group", opening->group_number);
        json_put_bool(json, "leader", opening->member == opening->group->members.items);
    }
    add_sharing(json, opening_sharing(outline, opening));
    if (opening_pass(outline, opening))
        json_put_u64(json, "pass", opening_pass(outline, opening));
    if (opening->part->probe)
        json_put_string(json, "probe", opening->part->probe->where);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        json_put_u64(json, "bp_type", attr->bp_type);

    GUARD(decoded_fini) struct decoded decoded = {0};
    int rc = decode_raw(&request->selection.events, opening->series->event, opening->part, &decoded,
                        err);
    if (rc > 0 && !opening->series->hidden)
        add_decoded(json, &decoded);
    json_close_object(json);
    return rc;
}

static int add_event(struct json *json, struct stat_request *request, struct outline *outline,
                     const struct opening *first, const struct opening *end,
                     struct tally_error *err)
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
    GUARD(buf_fini) struct buf note = {0};
    notes_describe_series(series, &note);
    if (series->absent.reason) {
        json_put_string(json, "state", state_name(series->absent.state));
        json_put_string(json, "reason", absence_text(&series->absent, &outline->arena));
    } else if (note.len) {
        json_put_string(json, "note", buf_text(&note));
    }
    json_open_array(json, "opens", JSON_LINES);
    for (const struct opening *opening = first; opening < end; opening++)
        if (opening->member)
            TRY(add_open(json, request, outline, opening, err));
    json_close_array(json);
    if (series->event->source == SOURCE_POWERCAP) {
        json_open_array(json, "files", JSON_LINES);
        for (const struct opening *opening = first; opening < end; opening++)
            json_put_string(json, NULL, opening->part->zone->energy_path);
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
        GUARD(buf_fini) struct buf threshold = {0};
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
    GUARD(outline_fini) struct outline outline;
    TRY(outline_build(&outline, request, err));
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "target", outline.counted);
    json_put_string(&json, "duration", outline.duration);
    if (outline.passes)
        json_put_u64(&json, "passes", outline.passes);
    json_put_u64(&json, "descriptors", outline.descriptors);
    json_put_u64(&json, "descriptor_limit", outline.descriptor_limit);
    json_open_array(&json, "events", JSON_LINES);
    for (size_t first = 0, end = 0; first < outline.openings.len; first = end) {
        const struct opening *openings = outline.openings.items;
        while (end < outline.openings.len && opening_same_event(&openings[first], &openings[end]))
            end++;
        TRY(add_event(&json, request, &outline, openings + first, openings + end, err));
    }
    json_close_array(&json);
    json_open_array(&json, "metrics", JSON_LINES);
    vec_each(metric, &request->selection.metrics.chosen)
        add_metric(&json, metric);
    json_close_array(&json);
    json_open_array(&json, "pmus", JSON_LINES);
    vec_each(demand, &outline.demands) {
        json_open_object(&json, NULL, JSON_FLAT);
        json_put_string(&json, "pmu", demand->pmu->name);
        json_put_u64(&json, "counters_needed", demand->needed);
        if (demand->counters)
            json_put_u64(&json, "counters", demand->counters);
        add_sharing(&json, demand->sharing);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_put_strings(&json, "notes", &outline.notes.lines);
    json_close_object(&json);
    return 0;
}
