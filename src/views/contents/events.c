/* A recording's events, as perf evlist prints them. */
#include "base/escape.h"
#include "base/text.h"
#include "trace/perfdata/attr_text.h"
#include "trace/replay/header.h"
#include "views/contents/contents.h"

/* A pipe describes its events among its first records. */
static int read_descriptions(struct replay *replay, struct tally_error *err)
{
    const struct perf_event_header *record;
    int more;
    while ((more = replay_next_raw(replay, &record, err)) > 0)
        if (record->type == PERF_RECORD_SAMPLE)
            return 0;
    return more;
}

static void add_trace_fields(struct replay *replay, const struct perf_event_attr *attr,
                             struct buf *line)
{
    const struct tracepoints *tracepoints = replay_tracepoints(replay);
    const struct tracepoint_format *format =
        tracepoints ? tracepoints_find(tracepoints, attr->config) : NULL;
    if (attr->type != PERF_TYPE_TRACEPOINT) {
        buf_puts(line, " (not a tracepoint)");
        return;
    }
    size_t start = line->len;
    if (format) {
        vec_each(field, &format->fields)
            if (!after_prefix(field->name, "common_"))
                buf_printf(line, "%s%s", line->len > start ? "," : " trace_fields: ", field->name);
    }
    buf_puts(line, line->len > start ? "" : " (no trace field)");
}

static void add_event(struct replay *replay, uint32_t event, const struct event_listing *listing,
                      struct buf *line)
{
    const union perf_attr *attr = &replay->reader.events.items[event].attr;
    buf_puts(line, replay_event_name(replay, event));
    if (listing->attributes) {
        buf_puts(line, ": ");
        attr_describe(attr, ": ", line);
    } else if (listing->rates) {
        buf_printf(line, ": sample_%s=%llu", attr->f.freq ? "freq" : "period",
                   attr->f.sample_period);
    }
    if (listing->trace_fields) {
        buf_putc(line, listing->attributes || listing->rates ? ',' : ':');
        add_trace_fields(replay, &attr->f, line);
    }
}

int contents_events(struct replay *replay, const struct event_listing *listing, struct buf *out,
                    struct tally_error *err)
{
    TRY(read_descriptions(replay, err));
    struct perfdata_reader *reader = &replay->reader;
    struct cursor groups = reader_groups(reader);
    struct file_group group = {0};
    bool has_group = listing->groups && reader_next_group(reader, &groups, &group);
    for (uint32_t event = 0; event < reader->events.len;) {
        GUARD(buf_fini) struct buf line = {0};
        if (has_group && group.leader == event) {
            replay_group_name(replay, group, &line);
            event += group.count;
            has_group = reader_next_group(reader, &groups, &group);
        } else {
            add_event(replay, event++, listing, &line);
        }
        escape_terminal(out, buf_text(&line));
        buf_putc(out, '\n');
        out->failed |= line.failed;
    }
    return replay_check(replay, err);
}
