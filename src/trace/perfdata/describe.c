/* What a file says of its events and of itself: ids, names and feature sections. */
#include "base/bounds.h"
#include "trace/perfdata/reader.h"

struct file_event *reader_event_by_id(const struct perfdata_reader *reader, uint64_t id)
{
    uint32_t index = reader->events.len == 1 ? 0 : map_get(&reader->by_id, id);
    /* A record that the recorder synthesized has id 0. */
    return index != MAP_NONE ? &reader->events.items[index] : id ? NULL : reader->events.items;
}

struct file_event *reader_event_of(const struct perfdata_reader *reader,
                                   const struct perf_event_header *record)
{
    if (reader->events.len <= 1)
        return reader->events.items;
    /* Every event has the id in the same place. */
    uint64_t type = reader->events.items->attr.f.sample_type;
    return reader_event_by_id(reader, record_event_id(record, type));
}

/* The sample_type by which the record is laid out; 0 if it has no such fields. */
static uint64_t sample_type_of(const struct perfdata_reader *reader,
                               const struct perf_event_header *record)
{
    const struct file_event *event = reader_event_of(reader, record);
    if (record->type == PERF_RECORD_SAMPLE)
        return event ? event->attr.f.sample_type : 0;
    if (!reader->events.len || !reader->events.items->attr.f.sample_id_all)
        return 0;
    return (event ? event : reader->events.items)->attr.f.sample_type;
}

bool reader_sample_id(const struct perfdata_reader *reader, const struct perf_event_header *record,
                      struct sample *id)
{
    uint64_t type = sample_type_of(reader, record);
    return sample_id_decode(record, type, id) == 0 && type;
}

uint64_t reader_time_of(const struct perfdata_reader *reader,
                        const struct perf_event_header *record)
{
    return record_time(record, sample_type_of(reader, record));
}

const char *feature_string(struct cursor *cursor)
{
    uint32_t size = cursor_u32(cursor);
    const char *text = cursor_take(cursor, size);
    return text && memchr(text, '\0', size) ? text : "";
}

const char *reader_feature_text(struct perfdata_reader *reader, unsigned bit)
{
    struct cursor cursor = reader_feature(reader, bit);
    return feature_string(&cursor);
}

struct cursor reader_groups(struct perfdata_reader *reader)
{
    struct cursor groups = reader_feature(reader, FEATURE_GROUPS);
    cursor_u32(&groups); /* their number */
    return groups;
}

bool reader_next_group(const struct perfdata_reader *reader, struct cursor *groups,
                       struct file_group *group)
{
    uint64_t end = (uint64_t)group->leader + group->count;
    feature_string(groups);
    group->leader = cursor_u32(groups);
    group->count = cursor_u32(groups);
    return !groups->failed && group->count && group->leader >= end &&
           (uint64_t)group->leader + group->count <= reader->events.len;
}

static void name_event(struct perfdata_reader *reader, struct file_event *event, const char *name,
                       size_t len)
{
    if (event && !event->name && len)
        event->name = arena_strndup(&reader->arena, name, len);
}

static void take_perf_names(struct perfdata_reader *reader)
{
    struct cursor cursor = reader_feature(reader, FEATURE_EVENT_NAMES);
    uint32_t count = cursor_u32(&cursor);
    uint32_t attr_size = cursor_u32(&cursor);
    for (uint32_t i = 0; i < count && !cursor.failed; i++) {
        cursor_take(&cursor, attr_size);
        size_t id_bytes = cursor_u32(&cursor) * sizeof(uint64_t);
        const char *name = feature_string(&cursor);
        struct cursor ids = {cursor_take(&cursor, id_bytes), cursor.failed ? 0 : id_bytes};
        uint64_t id = cursor_u64(&ids);
        struct file_event *event = id ? reader_event_by_id(reader, id) : NULL;
        if (!event && i < reader->events.len)
            event = &reader->events.items[i];
        name_event(reader, event, name, strlen(name));
    }
}

/* Keys and values by turns, of which one has a line "name,type,config" for each event. */
static void take_simpleperf_names(struct perfdata_reader *reader)
{
    struct cursor cursor = reader_feature(reader, FEATURE_SIMPLEPERF_META);
    while (cursor.left) {
        const char *key = cursor_text(&cursor);
        const char *line = cursor_text(&cursor);
        for (size_t i = 0; streq(key, "event_type_info") && *line && i < reader->events.len; i++) {
            name_event(reader, &reader->events.items[i], line, strcspn(line, ",\n"));
            line += strcspn(line, "\n");
            line += *line != '\0';
        }
    }
}

void reader_name_events(struct perfdata_reader *reader)
{
    take_perf_names(reader);
    take_simpleperf_names(reader);
}
