/* The report as one JSON document. */
#include "views/report/report.h"

enum {
    SCHEMA = 1
};

static void add_function(struct location_info location, const struct cost_row *row,
                         struct json *json)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "name", location.name);
    json_put_string(json, "file", location.file);
    json_put_bool(json, "kernel", location.in_kernel);
    json_put_u64(json, "samples", row->samples);
    json_put_u64(json, "self", row->self);
    json_put_u64(json, "total", row->total);
    if (location.inlined)
        json_put_bool(json, "inlined", true);
    if (location.unnamed)
        json_put_bool(json, "unnamed", true);
    json_close_object(json);
}

static int add_profile(struct report_budget *budget, uint32_t event, double percent_limit,
                       struct json *json)
{
    const struct profile *profile;
    TRY(budget_take_event(budget, event, &profile));
    if (!profile)
        return 0;
    GUARD(costs_fini) struct costs costs = {0};
    TRY(costs_init(&costs, profile, event, NULL));
    costs_sort(&costs, profile_is_wall(profile));
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "event", profile_event_name(profile, event));
    json_put_u64(json, "period", costs.period);
    json_put_u64(json, "unnamed", profile_total(profile, event).unnamed);
    json_put_bool(json, "user_only", profile_total(profile, event).user_only);
    json_open_array(json, "functions", JSON_LINES);
    vec_each(row, &costs.rows)
        if (percent_of(row->total, costs.period) >= percent_limit)
            add_function(profile_location(profile, row->location), row, json);
    json_close_array(json);
    json_close_object(json);
    return 0;
}

static void add_events(const struct profile *profile, struct json *json)
{
    json_open_array(json, "events", JSON_LINES);
    vec_each(event, &profile->events) {
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "event", event->name);
        json_put_u64(json, "samples", event->samples);
        json_put_u64(json, "period", event->period);
        json_put_string(json, "unit", event->is_time ? "ns" : event->is_bytes ? "bytes" : "");
        json_close_object(json);
    }
    json_close_array(json);
}

int report_json(const struct profile *profile, const struct report_options *options,
                struct buf *out)
{
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_u64(&json, "lost", profile->lost);
    json_put_u64(&json, "throttled", profile->throttled);
    json_put_u64(&json, "filtered", profile->filtered);
    json_put_bool(&json, "incomplete", profile->damage != NULL);
    if (*sampler_name(profile->sampler))
        json_put_string(&json, "sampler", sampler_name(profile->sampler));
    json_open_object(&json, "stacks", JSON_FLAT);
    json_put_u64(&json, "complete", profile->qualities[STACK_COMPLETE]);
    json_put_u64(&json, "joined", profile->qualities[STACK_JOINED]);
    json_put_u64(&json, "cut", profile->qualities[STACK_CUT]);
    json_put_u64(&json, "unchecked", profile->qualities[STACK_UNCHECKED]);
    json_close_object(&json);
    add_events(profile, &json);
    json_open_array(&json, "profiles", JSON_LINES);
    GUARD(budget_fini) struct report_budget budget = {out, {profile}};
    size_t count = profile_is_wall(profile) ? 1 : profile->events.len;
    for (uint32_t event = 0; event < count; event++)
        if (report_shows(options, event))
            TRY(add_profile(&budget, event, options->percent_limit, &json));
    json_close_array(&json);
    if (options->header)
        json_put_strings(&json, "header", &profile->header);
    json_open_array(&json, "notes", JSON_LINES);
    vec_each(note, &profile->notes.lines)
        json_put_string(&json, NULL, *note);
    if (budget.cut)
        json_put_string(&json, NULL, BUDGET_NOTE);
    json_close_array(&json);
    json_close_object(&json);
    return 0;
}
