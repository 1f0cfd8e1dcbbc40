#include "views/contents/record_counts.h"

#include <inttypes.h>

#include "base/escape.h"
#include "views/contents/contents.h"

const char *record_type_name(uint32_t type)
{
    // clang-format off
    static const char *const of_kernel[] = {
        NULL, "MMAP", "LOST", "COMM", "EXIT", "THROTTLE", "UNTHROTTLE", "FORK", "READ", "SAMPLE",
        "MMAP2", "AUX", "ITRACE_START", "LOST_SAMPLES", "SWITCH", "SWITCH_CPU_WIDE", "NAMESPACES",
        "KSYMBOL", "BPF_EVENT", "CGROUP", "TEXT_POKE", "AUX_OUTPUT_HW_ID", "CALLCHAIN_DEFERRED",
    };
    static const char *const of_recorder[] = {
        "ATTR", "EVENT_TYPE", "TRACING_DATA", "BUILD_ID", "FINISHED_ROUND", "ID_INDEX",
        "AUXTRACE_INFO", "AUXTRACE", "AUXTRACE_ERROR", "THREAD_MAP", "CPU_MAP", "STAT_CONFIG",
        "STAT", "STAT_ROUND", "EVENT_UPDATE", "TIME_CONV", "FEATURE", "COMPRESSED",
        "FINISHED_INIT", "COMPRESSED2", "BPF_METADATA",
    };
    // clang-format on
    if (type < ARRAY_LEN(of_kernel))
        return of_kernel[type];
    return type - RECORD_ATTR < ARRAY_LEN(of_recorder) ? of_recorder[type - RECORD_ATTR] : NULL;
}

void record_counts_fini(struct record_counts *counts)
{
    vec_fini(&counts->of_event);
}

int record_counts_add(struct record_counts *counts, const struct perfdata_reader *reader,
                      const struct perf_event_header *record)
{
    counts->total++;
    counts->of_type[record_type_name(record->type) ? record->type : RECORD_TYPES - 1]++;
    if (record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_LOST_SAMPLES)
        return 0;
    const struct file_event *event = reader_event_of(reader, record);
    if (!event)
        return 0;
    struct event_records *own =
        vec_reach(&counts->of_event, (size_t)(event - reader->events.items));
    if (!own)
        return -ENOMEM;
    struct cursor body = record_body(record);
    if (record->type == PERF_RECORD_SAMPLE)
        own->samples++;
    else
        own->lost += cursor_u64(&body);
    return 0;
}

static void add_count(const char *name, uint64_t count, struct buf *out)
{
    buf_printf(out, "%16s events: %10" PRIu64, name, count);
}

void record_counts_write(const struct record_counts *counts, struct replay *replay, struct buf *out)
{
    buf_puts(out, "\nAggregated stats:\n");
    add_count("TOTAL", counts->total, out);
    buf_putc(out, '\n');
    for (uint32_t type = 0; type < RECORD_TYPES; type++) {
        uint64_t count = counts->of_type[type];
        if (!count)
            continue;
        add_count(record_type_name(type) ?: "UNKNOWN", count, out);
        buf_printf(out, "  (%4.1f%%)\n", 100.0 * (double)count / (double)counts->total);
    }
    vec_each(own, &counts->of_event) {
        if (!own->samples && !own->lost)
            continue;
        escape_terminal(out, replay_event_name(replay, (uint32_t)(own - counts->of_event.items)));
        buf_puts(out, " stats:\n");
        if (own->samples) {
            add_count("SAMPLE", own->samples, out);
            buf_putc(out, '\n');
        }
        if (own->lost) {
            add_count("LOST_SAMPLES", own->lost, out);
            buf_putc(out, '\n');
        }
    }
}

int contents_record_counts(struct replay *replay, struct buf *out, struct tally_error *err)
{
    GUARD(record_counts_fini) struct record_counts counts = {0};
    const struct perf_event_header *record;
    for (int more; (more = replay_next_raw(replay, &record, err));) {
        TRY(more);
        if (record_counts_add(&counts, &replay->reader, record) < 0)
            return error_oom(err);
    }
    record_counts_write(&counts, replay, out);
    return 0;
}
