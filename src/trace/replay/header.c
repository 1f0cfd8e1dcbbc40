#include "trace/replay/header.h"

#include <inttypes.h>
#include <time.h>

#include "trace/perfdata/attr_text.h"

const char *replay_command(struct replay *replay, struct arena *arena)
{
    struct cursor cursor = reader_feature(&replay->reader, FEATURE_COMMAND_LINE);
    GUARD(buf_fini) struct buf line = {0};
    for (uint32_t count = cursor_u32(&cursor); count && !cursor.failed; count--)
        buf_join(&line, " ", feature_string(&cursor));
    arena->failed |= line.failed;
    return arena_strdup(arena, buf_text(&line));
}

static const char *describe_event(struct replay *replay, uint32_t event, struct arena *arena)
{
    const union perf_attr *whole = &replay->reader.events.items[event].attr;
    const struct perf_event_attr *attr = &whole->f;
    if (replay->options->as_perf) {
        GUARD(buf_fini) struct buf fields = {0};
        attr_describe(whole, " = ", &fields);
        arena->failed |= fields.failed;
        return arena_printf(arena, "name = %s, %s", replay_event_name(replay, event),
                            buf_text(&fields));
    }
    return arena_printf(
        arena, "name = %s, type = %u, config = %#llx, %s = %llu, sample_type = %#llx",
        replay_event_name(replay, event), attr->type, attr->config,
        attr->freq ? "sample_freq" : "sample_period", attr->sample_period, attr->sample_type);
}

static const char *number(struct arena *arena, uint64_t value, const char *unit)
{
    return value ? arena_printf(arena, "%" PRIu64 "%s", value, unit) : "";
}

/* When the recording began or, if it does not say, when its file was last written. */
static const char *captured_on(struct perfdata_reader *reader, struct arena *arena)
{
    struct cursor clock = reader_feature(reader, FEATURE_CLOCK_DATA);
    cursor_u64(&clock); /* the section's version and the clock's id */
    time_t when = (time_t)(cursor_u64(&clock) / NS_PER_SEC) ?: reader->written_at;
    struct tm local;
    char text[64];
    if (!when || !localtime_r(&when, &local))
        return "";
    strftime(text, sizeof text, "%a %b %e %T %Y", &local);
    return arena_strdup(arena, text);
}

static const char *seconds(struct arena *arena, uint64_t time)
{
    return arena_printf(arena, "%" PRIu64 ".%06" PRIu64, (uint64_t)(time / NS_PER_SEC),
                        (uint64_t)(time % NS_PER_SEC / 1000));
}

static int add_sample_times(struct perfdata_reader *reader, struct arena *arena, string_vec *lines)
{
    struct cursor times = reader_feature(reader, FEATURE_SAMPLE_TIME);
    uint64_t first = cursor_u64(&times);
    uint64_t last = cursor_u64(&times);
    if (times.failed || last < first)
        return 0;
    TRY(vec_push(lines, arena_printf(arena, "time of first sample : %s", seconds(arena, first))));
    TRY(vec_push(lines, arena_printf(arena, "time of last sample : %s", seconds(arena, last))));
    return vec_push(
        lines, arena_printf(arena, "sample duration : %10.3f ms", (double)(last - first) / 1e6));
}

static int add_compression(struct perfdata_reader *reader, struct arena *arena, string_vec *lines)
{
    struct cursor section = reader_feature(reader, FEATURE_COMPRESSED);
    struct {
        uint32_t version, type, level, ratio;
    } how;
    cursor_copy(&section, &how, sizeof how);
    if (section.failed)
        return 0;
    return vec_push(lines, arena_printf(arena, "compressed : %s, level = %u, ratio = %u",
                                        how.type == 1 ? "Zstd" : "Unknown", how.level, how.ratio));
}

void replay_group_name(struct replay *replay, struct file_group group, struct buf *out)
{
    for (uint32_t i = 0; i < group.count; i++)
        buf_printf(out, "%c%s", i ? ',' : '{', replay_event_name(replay, group.leader + i));
    buf_putc(out, '}');
}

static int add_groups(struct replay *replay, struct arena *arena, string_vec *lines)
{
    struct cursor groups = reader_groups(&replay->reader);
    for (struct file_group group = {0}; reader_next_group(&replay->reader, &groups, &group);) {
        GUARD(buf_fini) struct buf name = {0};
        replay_group_name(replay, group, &name);
        arena->failed |= name.failed;
        TRY(vec_push(lines, arena_printf(arena, "group: %s", buf_text(&name))));
    }
    return 0;
}

int replay_header(struct replay *replay, struct arena *arena, string_vec *lines)
{
    struct perfdata_reader *reader = &replay->reader;
    struct cursor cpus = reader_feature(reader, FEATURE_CPU_COUNT);
    struct cursor memory = reader_feature(reader, FEATURE_MEMORY);
    uint32_t available = cursor_u32(&cpus);
    const char *const pairs[][2] = {
        {"captured on   ", captured_on(reader, arena)},
        {"hostname", reader_feature_text(reader, FEATURE_HOSTNAME)},
        {"os release", reader_feature_text(reader, FEATURE_OS_RELEASE)},
        {"perf version", reader_feature_text(reader, FEATURE_VERSION)},
        {"arch", reader_feature_text(reader, FEATURE_ARCH)},
        {"nrcpus online", number(arena, cursor_u32(&cpus), "")},
        {"nrcpus avail", number(arena, available, "")},
        {"cpudesc", reader_feature_text(reader, FEATURE_CPU_MODEL)},
        {"cpuid", reader_feature_text(reader, FEATURE_CPU_ID)},
        {"total memory", number(arena, cursor_u64(&memory), " kB")},
        {"cmdline", replay_command(replay, arena)},
    };
    array_each(pair, pairs)
        if (*(*pair)[1])
            TRY(vec_push(lines, arena_printf(arena, "%s : %s", (*pair)[0], (*pair)[1])));
    for (uint32_t event = 0; event < reader->events.len; event++)
        TRY(vec_push(lines,
                     arena_printf(arena, "event : %s", describe_event(replay, event, arena))));
    TRY(add_groups(replay, arena, lines));
    TRY(add_sample_times(reader, arena, lines));
    TRY(add_compression(reader, arena, lines));
    return arena->failed ? -ENOMEM : 0;
}
