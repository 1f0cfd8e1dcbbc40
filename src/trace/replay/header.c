#include "trace/replay/header.h"

#include <inttypes.h>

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
    const struct perf_event_attr *attr = &replay->reader.events.items[event].attr.f;
    return arena_printf(
        arena, "name = %s, type = %u, config = %#llx, %s = %llu, sample_type = %#llx",
        replay_event_name(replay, event), attr->type, attr->config,
        attr->freq ? "sample_freq" : "sample_period", attr->sample_period, attr->sample_type);
}

static const char *number(struct arena *arena, uint64_t value, const char *unit)
{
    return value ? arena_printf(arena, "%" PRIu64 "%s", value, unit) : "";
}

int replay_header(struct replay *replay, struct arena *arena, string_vec *lines)
{
    struct perfdata_reader *reader = &replay->reader;
    struct cursor cpus = reader_feature(reader, FEATURE_CPU_COUNT);
    struct cursor memory = reader_feature(reader, FEATURE_MEMORY);
    uint32_t available = cursor_u32(&cpus);
    const char *const pairs[][2] = {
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
    return arena->failed ? -ENOMEM : 0;
}
