#include "cmd/list/perf_listing.h"

#include "base/escape.h"

enum {
    NAME_WIDTH = 50
};

/* perf's words for each section. */
static const char *const event_types[SECTIONS] = {
    "Hardware event",   "Hardware cache event", "Software event", "Tool event",
    "Kernel PMU event", "Tracepoint event",     "Vendor event",   "Preset event",
};

/* What only this user may not count is listed. */
static bool is_supported(const struct event_trial *trial)
{
    return trial->usability != UNUSABLE || trial->why.state == TALLY_NOT_PERMITTED;
}

static bool shows_group(const struct metric_list *list, const struct metric_group *group)
{
    vec_each(entry, &list->entries)
        if (is_supported(&entry->trial) && metric_groups_have(entry->metric.groups, group->name))
            return list->only_groups;
    return false;
}

static bool shows_metric(const struct metric_list *list, const struct metric_entry *entry)
{
    return !list->only_groups && is_supported(&entry->trial);
}

static void add_name(const char *name, struct buf *out)
{
    escape_terminal(out, name);
    buf_putc(out, ' ');
}

void perf_listing_names(const struct catalog *catalog, struct buf *out)
{
    const struct metric_list *metrics = &catalog->metrics;
    vec_each(entry, &catalog->entries)
        if (is_supported(&entry->trial))
            add_name(entry->name, out);
    vec_each(group, &metrics->groups)
        if (shows_group(metrics, group))
            add_name(group->name, out);
    /* A hybrid CPU has a metric once for each kind of core. */
    vec_each(entry, &metrics->entries)
        if (shows_metric(metrics, entry) &&
            (entry == metrics->entries.items || !shows_metric(metrics, entry - 1) ||
             !streq(entry[-1].metric.name, entry->metric.name)))
            add_name(entry->metric.name, out);
    buf_putc(out, '\n');
}

static void add_line(const char *name, const char *alias, const char *type, const char *description,
                     struct buf *out)
{
    buf_puts(out, "  ");
    size_t start = out->len;
    escape_terminal(out, name);
    if (*alias) {
        buf_puts(out, " OR ");
        escape_terminal(out, alias);
    }
    buf_repeat(out, ' ', NAME_WIDTH - min_u64(out->len - start, NAME_WIDTH));
    buf_printf(out, " [%s]\n", type);
    if (!description || !*description)
        return;
    buf_puts(out, "       [");
    escape_terminal(out, description);
    buf_puts(out, "]\n");
}

void perf_listing_text(const struct catalog *catalog, bool descriptions, struct buf *out)
{
    const struct metric_list *metrics = &catalog->metrics;
    vec_each(entry, &catalog->entries)
        if (is_supported(&entry->trial))
            add_line(entry->name, entry->alias, event_types[entry->section],
                     descriptions && entry->section == SECTION_VENDOR ? entry->description : NULL,
                     out);
    vec_each(group, &metrics->groups)
        if (shows_group(metrics, group))
            add_line(group->name, "", "Metric group", descriptions ? group->description : NULL,
                     out);
    vec_each(entry, &metrics->entries)
        if (shows_metric(metrics, entry))
            add_line(entry->metric.name, "", "Metric",
                     descriptions ? entry->metric.description : NULL, out);
}

static void put_if_any(struct json *json, const char *key, const char *text)
{
    if (text && *text)
        json_put_string(json, key, text);
}

static void add_event_json(const struct catalog_entry *entry, struct json *json)
{
    json_open_object(json, NULL, JSON_LINES);
    put_if_any(json, "Unit", entry->pmu);
    put_if_any(json, "EventName", entry->name);
    put_if_any(json, "EventAlias", entry->alias);
    put_if_any(json, "EventType", event_types[entry->section]);
    put_if_any(json, entry->section == SECTION_PMU ? "Encoding" : "BriefDescription",
               entry->description);
    json_close_object(json);
}

static void add_metric_json(const struct metric *metric, struct json *json)
{
    json_open_object(json, NULL, JSON_LINES);
    put_if_any(json, "MetricGroup", metric->groups);
    put_if_any(json, "MetricName", metric->name);
    put_if_any(json, "MetricExpr", metric->text);
    put_if_any(json, "BriefDescription", metric->description);
    put_if_any(json, "Unit", metric->pmu);
    json_close_object(json);
}

void perf_listing_json(const struct catalog *catalog, struct buf *out)
{
    struct json json = {.out = out};
    json_open_array(&json, NULL, JSON_LINES);
    vec_each(entry, &catalog->entries)
        if (is_supported(&entry->trial))
            add_event_json(entry, &json);
    vec_each(entry, &catalog->metrics.entries)
        if (is_supported(&entry->trial))
            add_metric_json(&entry->metric, &json);
    json_close_array(&json);
}
