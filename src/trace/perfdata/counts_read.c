#include "trace/perfdata/counts.h"
#include "trace/perfdata/input.h"

/* An event that is only counted has no period, and nothing but perhaps its id in its samples. */
static bool is_only_counted(const struct perf_event_attr *attr)
{
    return !attr->sample_period && !attr->sample_id_all &&
           !(attr->sample_type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER);
}

bool reader_has_counts(struct perfdata_reader *reader)
{
    if (reader->events.len)
        return is_only_counted(&reader->events.items->attr.f);
    struct {
        struct perf_event_header header;
        struct perf_event_attr attr;
    } first = {0};
    size_t size = sizeof first.header + PERF_ATTR_SIZE_VER0;
    if (reader->is_live || input_fill(reader, size, true, NULL) <= 0)
        return false;
    memcpy(&first, reader->file.bytes + reader->file.at, size);
    return first.header.type == RECORD_ATTR && is_only_counted(&first.attr);
}

void count_reader_fini(struct count_reader *counts)
{
    count_round_fini(&counts->round);
    notes_fini(&counts->notes);
    free(counts->locations);
}

static int damaged(const struct count_reader *counts, const char *what, struct tally_error *err)
{
    return error_set(err, EBADMSG, "%.200s is damaged: %s", counts->reader->name, what);
}

/* The same text comes again in every round, and is then not copied. */
static void take_text(struct count_reader *counts, struct cursor *body, const char **kept)
{
    const char *text = cursor_text(body);
    if (!streq(text, *kept))
        *kept = arena_strdup(&counts->reader->arena, text);
}

static int add_locations(struct count_reader *counts)
{
    if (!counts->locations)
        counts->locations = calloc(LIMIT_CPUS, sizeof *counts->locations);
    return counts->locations ? 0 : -ENOMEM;
}

static void skip_strings(struct cursor *cursor)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--)
        feature_string(cursor);
}

static void take_nodes(struct count_reader *counts)
{
    struct cursor nodes = reader_feature(counts->reader, FEATURE_NUMA_TOPOLOGY);
    for (uint32_t left = cursor_u32(&nodes); left && !nodes.failed; left--) {
        uint32_t node = cursor_u32(&nodes);
        cursor_take(&nodes, 2 * sizeof(uint64_t)); /* its memory */
        struct cpuset cpus;
        if (cpuset_parse(&cpus, feature_string(&nodes)))
            cpuset_each(cpu, &cpus)
                counts->locations[cpu].node = (int32_t)node;
    }
    counts->has_nodes = !nodes.failed;
}

/* perf's topology. The dies are missing from older files, and are then 0. */
static int take_topology(struct count_reader *counts)
{
    struct cursor sizes = reader_feature(counts->reader, FEATURE_CPU_COUNT);
    uint32_t cpus = cursor_u32(&sizes);
    struct cursor ids = reader_feature(counts->reader, FEATURE_CPU_TOPOLOGY);
    skip_strings(&ids);
    skip_strings(&ids);
    if (!cpus || cpus > LIMIT_CPUS || ids.left / (2 * sizeof(uint32_t)) < cpus)
        return 0;
    TRY(add_locations(counts));
    for (uint32_t cpu = 0; cpu < cpus; cpu++) {
        counts->locations[cpu].core = (int32_t)cursor_u32(&ids);
        counts->locations[cpu].socket = (int32_t)cursor_u32(&ids);
    }
    skip_strings(&ids);
    for (uint32_t cpu = 0; cpu < cpus; cpu++)
        counts->locations[cpu].die = (int32_t)cursor_u32(&ids);
    take_nodes(counts);
    return 0;
}

static int take_location(struct count_reader *counts, struct cursor body)
{
    uint32_t cpu = cursor_u32(&body);
    TRY(add_locations(counts));
    if (cpu < LIMIT_CPUS)
        cursor_copy(&body, &counts->locations[cpu], sizeof *counts->locations);
    counts->has_nodes = true;
    return 0;
}

static void take_event_state(struct count_reader *counts, struct counted_event *event,
                             struct cursor body)
{
    counts->round.on_ns = cursor_u64(&body);
    event->flags = cursor_u32(&body);
    uint32_t state = cursor_u32(&body);
    bool is_absent = state > TALLY_ESTIMATED && state <= TALLY_NOT_PERMITTED;
    event->absent.state = is_absent ? state : TALLY_COUNTED;
    take_text(counts, &body, &event->cgroup);
    take_text(counts, &body, &event->absent.reason);
    take_text(counts, &body, &event->absent.fix);
}

static int take_section(struct count_reader *counts, struct counted_event *event,
                        struct cursor body, struct tally_error *err)
{
    struct section_header section;
    cursor_copy(&body, &section, sizeof section);
    bool is_needed =
        section.kind >= SECTION_COUNTED_TARGET && section.kind <= SECTION_COUNTED_EVENT;
    if (section.version != SECTION_VERSION && is_needed)
        return error_set(err, ENOTSUP, "%.200s was written by a later version of tally",
                         counts->reader->name);
    struct counted_target *target = &counts->target;
    if (section.kind == SECTION_COUNTED_TARGET) {
        counts->is_tallys = true;
        take_text(counts, &body, &target->by_cpu);
        take_text(counts, &body, &target->by_task);
        take_text(counts, &body, &target->title);
        take_text(counts, &body, &target->words);
    } else if (section.kind == SECTION_COUNTED_EVENT) {
        take_event_state(counts, event, body);
    } else if (section.kind == SECTION_CPU_LOCATION) {
        return error_if_shortage(err, take_location(counts, body));
    } else if (section.kind == SECTION_NOTE && section.version == SECTION_VERSION) {
        notes_add(&counts->notes, "%s", cursor_text(&body));
    }
    return 0;
}

static int take_update(struct count_reader *counts, struct cursor body, struct tally_error *err)
{
    uint64_t kind = cursor_u64(&body);
    uint32_t index = map_get(&counts->reader->by_id, cursor_u64(&body));
    if (index >= counts->round.events.len)
        return 0;
    struct counted_event *event = &counts->round.events.items[index];
    struct file_event *described = &counts->reader->events.items[index];
    if (kind == UPDATE_UNIT)
        take_text(counts, &body, &event->unit);
    if (kind == UPDATE_SCALE)
        cursor_copy(&body, &event->scale, sizeof event->scale);
    if (kind == UPDATE_NAME && !described->name)
        described->name = arena_strdup(&counts->reader->arena, cursor_text(&body));
    if (!(event->scale > 0 && event->scale < 0x1p64))
        return damaged(counts, "an event's scale makes no sense", err);
    return kind == UPDATE_TALLY ? take_section(counts, event, body, err) : 0;
}

static int take_threads(struct count_reader *counts, struct cursor body, struct tally_error *err)
{
    if (counts->round.threads.len)
        return 0;
    for (uint64_t left = cursor_u64(&body); left; left--) {
        struct counted_thread thread;
        cursor_copy(&body, &thread, sizeof thread);
        thread.comm[sizeof thread.comm - 1] = '\0';
        if (body.failed)
            return damaged(counts, "its list of threads is cut short", err);
        if (vec_push(&counts->round.threads, thread) < 0)
            return error_oom(err);
    }
    return 0;
}

/* Any breakdown whose number is ambiguous is shown in full: by CPU, or else by thread. */
static void take_config(struct count_reader *counts, struct cursor body)
{
    for (uint64_t left = cursor_u64(&body); left && !body.failed; left--) {
        uint64_t term = cursor_u64(&body);
        uint64_t value = cursor_u64(&body);
        if (term == CONFIG_BREAKDOWN && !body.failed)
            counts->target.by_cpu = value == PERF_TOTALS      ? ""
                                    : value == PERF_BY_SOCKET ? "socket"
                                    : value == PERF_BY_DIE    ? "die"
                                                              : "cpu";
    }
}

static int take_count(struct count_reader *counts, struct cursor body, struct tally_error *err)
{
    struct count_round *round = &counts->round;
    uint64_t id = cursor_u64(&body);
    if (!id) /* newer perfs give all their tool events this id, so it tells none apart */
        return 0;
    uint32_t event = map_get(&counts->reader->by_id, id);
    int cpu = (int32_t)cursor_u32(&body);
    uint32_t thread = cursor_u32(&body);
    struct reading reading;
    cursor_copy(&body, &reading, sizeof reading);
    if (body.failed || event >= round->events.len || cpu < -1 || cpu >= LIMIT_CPUS ||
        thread >= round->threads.len)
        return damaged(counts, "a count is of an unknown event, CPU or thread", err);
    struct stored_count *count = count_round_find(round, event, cpu, thread);
    if (!count)
        return error_oom(err);
    count->reading = reading;
    return 0;
}

static int end_round(struct count_reader *counts, struct cursor body, struct tally_error *err)
{
    struct count_round *round = &counts->round;
    round->is_final = cursor_u64(&body) == ROUND_FINAL;
    round->time_ns = cursor_u64(&body);
    if (!counts->is_tallys)
        round->on_ns = round->time_ns;
    if (!counts->rounds++ && !counts->is_tallys && take_topology(counts) < 0)
        return error_oom(err);
    return body.failed ? damaged(counts, "a round has no time", err) : 1;
}

static int take_record(struct count_reader *counts, const struct perf_event_header *record,
                       struct tally_error *err)
{
    /* A pipe's events come as records, all before the first round. */
    while (!counts->rounds && counts->round.events.len < counts->reader->events.len)
        if (vec_push(&counts->round.events,
                     (struct counted_event){"", 1, "", .absent = {TALLY_COUNTED, "", ""}}) < 0)
            return error_oom(err);
    struct cursor body = record_body(record);
    switch (record->type) {
    case RECORD_EVENT_UPDATE:
        return take_update(counts, body, err);
    case RECORD_THREAD_MAP:
        return take_threads(counts, body, err);
    case RECORD_STAT_CONFIG:
        take_config(counts, body);
        return 0;
    case RECORD_STAT:
        return take_count(counts, body, err);
    case RECORD_STAT_ROUND:
        return end_round(counts, body, err);
    default:
        return 0;
    }
}

int count_reader_next(struct count_reader *counts, struct tally_error *err)
{
    struct perfdata_reader *reader = counts->reader;
    if (!counts->target.title)
        counts->target = (struct counted_target){"", "", "", ""};
    vec_each(count, &counts->round.counts)
        count->before = count->reading;
    const struct perf_event_header *record;
    int rc;
    while ((rc = reader_next(reader, &record, err)) > 0 && !(rc = take_record(counts, record, err)))
        continue;
    if (rc >= 0 && (reader->arena.failed || counts->notes.arena.failed))
        return error_oom(err);
    if (rc >= 0 && reader->failure)
        return error_shortage(err, reader->failure);
    if (!rc && !counts->rounds)
        return error_set(err, ENODATA, "%.200s has no counts%s%s", reader->name,
                         reader->damage ? ": " : "", reader->damage ?: "");
    return rc;
}
