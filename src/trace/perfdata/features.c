/* The feature sections that other readers of perf.data expect. */
#include <sys/utsname.h>

#include "base/bounds.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "trace/perfdata/writer.h"

enum {
    STRING_UNIT = 64,
    DECOMPRESSED_BYTES = 1 << 20, /* the buffer that perf gives each compressed record */
};

static void put_string(struct buf *out, const char *text)
{
    size_t len = strlen(text);
    size_t padding = STRING_UNIT - len % STRING_UNIT;
    put_u32(out, (uint32_t)(len + padding));
    buf_add(out, text, len);
    buf_repeat(out, '\0', padding);
}

static void put_command_line(struct buf *out, char *const *words)
{
    uint32_t count = 0;
    for (size_t bytes = 0;
         words[count] &&
         (bytes += strlen(words[count]) + 2 * (size_t)STRING_UNIT) < LIMIT_STORED_COMMAND;)
        count++;
    put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(out, words[i]);
}

static void put_event_names(struct buf *out, const struct writer *writer)
{
    put_u32(out, (uint32_t)writer->event_count);
    put_u32(out, WRITTEN_ATTR_BYTES);
    for (size_t i = 0; i < writer->event_count; i++) {
        put_attr(out, &writer->events[i]);
        put_u32(out, 1);
        put_string(out, writer->events[i].name);
        put_u64(out, event_id(i));
    }
}

static size_t group_size(const struct writer *writer, size_t first)
{
    size_t end = first + 1;
    while (end < writer->event_count && writer->events[first].group &&
           writer->events[end].group == writer->events[first].group)
        end++;
    return end - first;
}

static void put_groups(struct buf *out, const struct writer *writer)
{
    uint32_t count = 0;
    for (size_t i = 0; i < writer->event_count; i += group_size(writer, i))
        count += group_size(writer, i) > 1;
    if (count)
        put_u32(out, count);
    for (size_t i = 0; i < writer->event_count; i += group_size(writer, i)) {
        if (group_size(writer, i) == 1)
            continue;
        put_string(out, "{anon_group}");
        put_u32(out, (uint32_t)i);
        put_u32(out, (uint32_t)group_size(writer, i));
    }
}

/* A file that cannot be read is stored empty. */
static int put_file(struct buf *out, int tracefs, const char *path)
{
    GUARD(buf_fini) struct buf text = {0};
    int rc = file_read_all(tracefs, path, &text);
    put_u64(out, text.len);
    buf_add(out, buf_text(&text), text.len);
    return error_if_shortage(NULL, rc);
}

/* trace-cmd's header, with the format of each tracepoint as a system of its own. */
static int put_tracing_data(struct buf *out, const struct writer *writer, int tracefs)
{
    uint32_t count = 0;
    for (size_t i = 0; i < writer->event_count; i++)
        count += writer->events[i].tracepoint != NULL;
    if (!count)
        return 0;
    static const char start[] = "\027\010\104tracing0.6\0\0\010"; /* little-endian, 8-byte longs */
    buf_add(out, start, sizeof start - 1);
    put_u32(out, (uint32_t)ring_page_size());
    buf_add(out, "header_page", sizeof "header_page");
    TRY(put_file(out, tracefs, "events/header_page"));
    buf_add(out, "header_event", sizeof "header_event");
    TRY(put_file(out, tracefs, "events/header_event"));
    put_u32(out, 0); /* ftrace's own events */
    put_u32(out, count);
    for (size_t i = 0; i < writer->event_count; i++) {
        const char *name = writer->events[i].tracepoint;
        if (!name)
            continue;
        int system_len = (int)strcspn(name, ":");
        struct path path;
        buf_add(out, name, (size_t)system_len);
        buf_putc(out, '\0');
        put_u32(out, 1);
        TRY(put_file(
            out, tracefs,
            path_printf(&path, "events/%.*s/%s/format", system_len, name, name + system_len + 1)));
    }
    put_u32(out, 0); /* no kernel symbols, */
    put_u32(out, 0); /* printk formats */
    put_u64(out, 0); /* or command names */
    return 0;
}

int features_set_clock(struct writer *writer)
{
    struct buf *features = writer->features;
    buf_clear(&features[FEATURE_CLOCK_RESOLUTION]);
    buf_clear(&features[FEATURE_CLOCK_DATA]);
    struct timespec resolution, day, since_boot;
    clock_getres(CLOCK_MONOTONIC, &resolution);
    clock_gettime(CLOCK_REALTIME, &day);
    clock_gettime(CLOCK_MONOTONIC, &since_boot);
    int64_t offset = 0;
    TRY(proc_time_namespace_offset(&offset));
    put_u64(&features[FEATURE_CLOCK_RESOLUTION], timespec_ns(resolution));
    put_u32(&features[FEATURE_CLOCK_DATA], 1); /* the version */
    put_u32(&features[FEATURE_CLOCK_DATA], CLOCK_MONOTONIC);
    put_u64(&features[FEATURE_CLOCK_DATA], timespec_ns(day));
    put_u64(&features[FEATURE_CLOCK_DATA], timespec_ns(since_boot) - (uint64_t)offset);
    return 0;
}

void features_set_times(struct writer *writer, struct sample_span samples)
{
    struct buf *times = &writer->features[FEATURE_SAMPLE_TIME];
    buf_clear(times);
    put_u64(times, samples.first);
    put_u64(times, samples.last);
}

int features_build(struct writer *writer, char *const *command_line, int tracefs)
{
    struct buf *features = writer->features;
    struct utsname system = {0};
    uname(&system);
    TRY(put_tracing_data(&features[FEATURE_TRACING_DATA], writer, tracefs));
    put_string(&features[FEATURE_HOSTNAME], system.nodename);
    put_string(&features[FEATURE_OS_RELEASE], system.release);
    put_string(&features[FEATURE_VERSION], "tally " TALLY_VERSION);
    put_string(&features[FEATURE_ARCH], system.machine);
    put_u32(&features[FEATURE_CPU_COUNT], (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
    put_u32(&features[FEATURE_CPU_COUNT], (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    put_command_line(&features[FEATURE_COMMAND_LINE], command_line);
    if (!writer->is_pipe) {
        put_event_names(&features[FEATURE_EVENT_NAMES], writer);
        put_groups(&features[FEATURE_GROUPS], writer);
        TRY(features_set_clock(writer));
        features_set_times(writer, writer->samples);
    }
    const uint32_t compression[] = {0, 1, (uint32_t)writer->level, 1,
                                    DECOMPRESSED_BYTES}; /* version, zstd, level, ratio */
    if (writer->compressor)
        buf_add(&features[FEATURE_COMPRESSED], (const char *)compression, sizeof compression);
    array_each(feature, writer->features)
        if (feature->failed)
            return -ENOMEM;
    return 0;
}
