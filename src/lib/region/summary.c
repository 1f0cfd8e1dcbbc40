#include "lib/region/summary.h"

void region_summary_fini(struct region_summary *summary)
{
    vec_each(region, &summary->regions)
        vec_fini(&region->threads);
    vec_fini(&summary->regions);
    vec_fini(&summary->events);
    interner_fini(&summary->by_name);
    notes_fini(&summary->notes);
    arena_fini(&summary->arena);
}

int region_summary_add_event(struct region_summary *summary, struct region_event event)
{
    event.name = arena_strdup(&summary->arena, event.name);
    event.unit = arena_strdup(&summary->arena, event.unit);
    event.reason = event.reason ? arena_strdup(&summary->arena, event.reason) : NULL;
    return vec_push(&summary->events, event);
}

static struct region *find_region(struct region_summary *summary, const char *name)
{
    uint64_t hash = hash_text(name);
    uint32_t index =
        interner_find(&summary->by_name, hash, i, streq(summary->regions.items[i].name, name));
    if (index != INTERNER_NONE)
        return &summary->regions.items[index];
    struct region region = {.name = arena_strdup(&summary->arena, name)};
    region.total.figures = arena_new(&summary->arena, struct region_figure, summary->events.len);
    if (!region.total.figures || vec_push(&summary->regions, region) < 0 ||
        interner_add(&summary->by_name, hash, (uint32_t)summary->regions.len - 1) < 0)
        return NULL;
    return vec_last(&summary->regions);
}

static bool has_value(const struct region_figure *figure)
{
    return figure->state <= TALLY_ESTIMATED;
}

static void add_figure(struct region_figure *sum, const struct region_figure *part)
{
    uint64_t enabled = sum->enabled + part->enabled;
    if (has_value(sum) && has_value(part)) {
        *sum = (struct region_figure){sum->state ? sum->state : part->state,
                                      sum->value + part->value,
                                      sum->exclusive + part->exclusive,
                                      sum->min < part->min ? sum->min : part->min,
                                      sum->max > part->max ? sum->max : part->max,
                                      sum->raw + part->raw,
                                      enabled,
                                      sum->running + part->running};
        return;
    }
    if (has_value(part))
        *sum = *part;
    /* If the event never ran in one thread, extrapolate from the threads in which it did. */
    if (has_value(sum) && sum->enabled) {
        sum->state = TALLY_ESTIMATED;
        sum->value *= (double)enabled / (double)sum->enabled;
        sum->exclusive *= (double)enabled / (double)sum->enabled;
    }
    sum->enabled = enabled;
}

static void add_share(struct region_totals *sum, const struct region_totals *part, size_t events)
{
    for (size_t i = 0; i < events; i++) {
        if (sum->calls)
            add_figure(&sum->figures[i], &part->figures[i]);
        else
            sum->figures[i] = part->figures[i];
    }
    sum->calls += part->calls;
}

int region_summary_add(struct region_summary *summary, const char *name, struct region_totals share)
{
    struct region *region = find_region(summary, name);
    if (!region)
        return -ENOMEM;
    size_t events = summary->events.len;
    add_share(&region->total, &share, events);
    if (!share.tid && region->threads.len && !vec_last(&region->threads)->tid &&
        vec_last(&region->threads)->pid == share.pid) {
        add_share(vec_last(&region->threads), &share, events);
        return 0;
    }
    share.comm = arena_strdup(&summary->arena, share.comm);
    share.figures = arena_copy(&summary->arena, share.figures, events * sizeof *share.figures);
    return share.figures ? vec_push(&region->threads, share) : -ENOMEM;
}

enum region_field {
    REGION,
    CALLS,
    EVENT,
    UNIT,
    STATE,
    REASON,
    REMARK,
    RAW,
    ENABLED,
    RUNNING,
    VALUE,
    EXCLUSIVE,
    MEAN,
    MIN,
    MAX,
};

/* A row for each event of one share, or of every region's total if `share` is NULL. */
struct region_rows {
    const struct region_summary *summary;
    const struct region_totals *share;
    bool for_people;
};

static struct table_value number_field(const struct region_rows *rows,
                                       const struct region_totals *share, size_t index, int field)
{
    const struct region_figure *figure = &share->figures[index];
    const char *unit = rows->summary->events.items[index].unit;
    if (!has_value(figure)) {
        const char *text = figure->state == TALLY_NEVER_SCHEDULED ? "<not counted>"
                           : figure->state == TALLY_NOT_SUPPORTED ? "<not supported>"
                                                                  : "<not permitted>";
        return value_styled(value_missing(field == VALUE ? text : ""), STYLE_BAD);
    }
    const double values[] = {figure->value, figure->exclusive, figure->value / (double)share->calls,
                             figure->min, figure->max};
    double value = values[field - VALUE];
    enum style style = field == VALUE ? STYLE_STRONG : STYLE_PLAIN;
    if (rows->for_people && streq(unit, "ns"))
        return value_styled(value_real(value / NS_PER_MS, field < MEAN ? 3 : 6), style);
    return value_styled(value_real(value, *unit || field == MEAN ? 2 : 0), style);
}

static struct table_value get(void *context, size_t row, int field, struct buf *scratch)
{
    const struct region_rows *rows = context;
    const struct region_summary *summary = rows->summary;
    size_t index = row % summary->events.len;
    const struct region *region = &summary->regions.items[row / summary->events.len];
    const struct region_totals *share = rows->share ? rows->share : &region->total;
    const struct region_event *event = &summary->events.items[index];
    const struct region_figure *figure = &share->figures[index];
    switch (field) {
    case REGION:
        return index ? value_none() : value_styled(value_text(region->name), STYLE_ACCENT);
    case CALLS:
        return index ? value_none() : value_whole(share->calls);
    case EVENT:
        return value_text(event->name);
    case UNIT:
        return value_text(rows->for_people && streq(event->unit, "ns") ? "msec" : event->unit);
    case STATE:
        return value_text(state_name(figure->state));
    case REASON:
        if (has_value(figure))
            return value_none();
        return value_text(event->reason ? event->reason : "it had no counter while the region ran");
    case REMARK:
        return value_styled(value_text(figure->state == TALLY_ESTIMATED ? "estimated" : NULL),
                            STYLE_WARNING);
    case RAW:
        return has_value(figure) ? value_whole(figure->raw) : value_missing("");
    case ENABLED:
        return value_whole(figure->enabled);
    case RUNNING:
        return value_whole(figure->running);
    default:
        return number_field(rows, share, index, field);
    }
}

static void add_overhead_text(const struct region_summary *summary, const struct look *look,
                              struct buf *out)
{
    GUARD(buf_fini) struct buf line = {0};
    buf_puts(&line, " A begin and an end take ");
    buf_fixed(&line, summary->pair_ns, 0);
    buf_puts(&line, " ns.");
    bool any = false;
    vec_each(event, &summary->events) {
        if (event->state || event->overhead <= 0)
            continue;
        buf_puts(&line, any ? ", " : " Each call above includes ");
        buf_fixed(&line, event->overhead, 0);
        buf_printf(&line, "%s%s%s %s", *event->unit ? " " : "", event->unit,
                   *event->unit ? " of" : "", event->name);
        any = true;
    }
    buf_puts(&line, any ? " for the reads themselves." : "");
    out->failed |= line.failed;
    look_text(look, STYLE_FAINT, buf_text(&line), out);
    buf_putc(out, '\n');
}

void region_summary_to_text(const struct region_summary *summary, const struct look *look,
                            struct buf *out)
{
    struct region_rows rows = {summary, NULL, true};
    struct table table = {get, &rows, summary->regions.len * summary->events.len};
    table_add(&table, (struct column){REGION, .title = " region", .prefix = " "});
    table_add(&table, (struct column){CALLS, .title = " calls", .right = true, .grouped = true});
    table_add(&table, (struct column){EVENT, .title = " event", .prefix = " "});
    static const char *const titles[] = {"inclusive", "exclusive", "mean", "min", "max"};
    for (int field = VALUE; field <= MAX; field++)
        table_add(&table, (struct column){field, .title = titles[field - VALUE], .prefix = " ",
                                          .width = 10, .right = true, .grouped = true});
    table_add(&table, (struct column){UNIT});
    table_add(&table, (struct column){REMARK});
    struct look titled = *look;
    titled.titles = true;
    table_to_text(&table, &titled, out);
    buf_putc(out, '\n');
    add_overhead_text(summary, look, out);
}

static void add_share_json(const struct region_summary *summary, const struct region_totals *share,
                           struct json *json)
{
    struct region_rows rows = {summary, share, false};
    struct table table = {get, &rows, summary->events.len};
    const struct column columns[] = {
        {EVENT, "event"},
        {STATE, "state"},
        {VALUE, "value"},
        {EXCLUSIVE, "exclusive"},
        {MIN, "min"},
        {MAX, "max"},
        {RAW, "raw"},
        {UNIT, "unit"},
        {ENABLED, "time_enabled_ns"},
        {RUNNING, "time_running_ns"},
        {REASON, "reason"},
    };
    array_each(column, columns)
        table_add(&table, *column);
    json_put_u64(json, "calls", share->calls);
    table_to_json(&table, "counters", json);
}

static void add_region_json(const struct region_summary *summary, const struct region *region,
                            struct json *json)
{
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "name", region->name);
    add_share_json(summary, &region->total, json);
    json_open_array(json, "threads", JSON_LINES);
    vec_each(share, &region->threads) {
        json_open_object(json, NULL, JSON_LINES);
        json_put_int(json, "pid", share->pid);
        json_put_int(json, "tid", share->tid);
        json_put_string(json, "comm", share->comm);
        add_share_json(summary, share, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void region_summary_to_json(const struct region_summary *summary, struct json *json)
{
    json_open_array(json, "regions", JSON_LINES);
    vec_each(region, &summary->regions)
        add_region_json(summary, region, json);
    json_close_array(json);
    json_open_object(json, "region_overhead", JSON_LINES);
    json_put_double(json, "pair_ns", summary->pair_ns);
    json_open_array(json, "counters", JSON_LINES);
    vec_each(event, &summary->events) {
        if (event->state)
            continue;
        json_open_object(json, NULL, JSON_FLAT);
        json_put_string(json, "event", event->name);
        json_put_double(json, "value", event->overhead);
        json_put_string(json, "unit", event->unit);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}
