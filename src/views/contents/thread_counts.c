/* Each thread's counts from `record --stat`, as perf report --threads prints them. */
#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "views/contents/contents.h"

enum {
    MOST_COUNTED_EVENTS = 64,
    MOST_PADDED_NAME = 100,
    ID_COLUMNS = 5,
};

struct thread_reading {
    pid_t pid, tid;
    uint64_t counts[MOST_COUNTED_EVENTS]; /* by the event's index */
};

struct thread_readings {
    VEC(struct thread_reading) rows;
    struct map by_ids;
    bool has_event[MOST_COUNTED_EVENTS];
};

static void thread_readings_fini(struct thread_readings *threads)
{
    vec_fini(&threads->rows);
    map_fini(&threads->by_ids);
}

static int add_count(struct thread_readings *threads, uint32_t pid, uint32_t tid, size_t event,
                     uint64_t count, struct tally_error *err)
{
    if (event >= MOST_COUNTED_EVENTS)
        return error_set(err, E2BIG, "--threads shows the counts of at most %d events",
                         MOST_COUNTED_EVENTS);
    uint64_t key = (uint64_t)pid << 32 | tid;
    uint32_t row = map_get(&threads->by_ids, key);
    if (row >= threads->rows.len) {
        row = (uint32_t)threads->rows.len;
        if (vec_push(&threads->rows, (struct thread_reading){(pid_t)pid, (pid_t)tid}) < 0 ||
            map_put(&threads->by_ids, key, row) < 0)
            return error_oom(err);
    }
    threads->rows.items[row].counts[event] += count;
    threads->has_event[event] = true;
    return 0;
}

/* A thread has such a record for each event and CPU. A group's has the other members too. */
static int take_read(struct thread_readings *threads, const struct perfdata_reader *reader,
                     const struct perf_event_header *record, struct tally_error *err)
{
    const struct file_event *event = reader_event_of(reader, record);
    if (!event)
        return 0;
    uint64_t format = event->attr.f.read_format;
    struct cursor body = record_body(record);
    uint32_t pid = cursor_u32(&body);
    uint32_t tid = cursor_u32(&body);
    uint64_t count = cursor_u64(&body);
    if (format & PERF_FORMAT_GROUP) {
        cursor_take(&body, sizeof count * (size_t)__builtin_popcountll(format & PERF_READ_TIMES));
        count = cursor_u64(&body); /* its own comes first */
    }
    return body.failed
               ? 0
               : add_count(threads, pid, tid, (size_t)(event - reader->events.items), count, err);
}

static void write_counts(const struct thread_readings *threads, struct replay *replay,
                         struct buf *out)
{
    int id_width = ID_COLUMNS;
    vec_each(row, &threads->rows)
        id_width = (int)max_u64((uint64_t)id_width, (uint64_t)snprintf(NULL, 0, "%d", row->tid));
    int widths[MOST_COUNTED_EVENTS] = {0};
    buf_printf(out, "# %*s  %*s", id_width, "PID", id_width, "TID");
    for (uint32_t event = 0; event < MOST_COUNTED_EVENTS; event++) {
        if (!threads->has_event[event])
            continue;
        const char *name = replay_event_name(replay, event);
        uint64_t largest = 0;
        vec_each(row, &threads->rows)
            largest = max_u64(largest, row->counts[event]);
        size_t name_len = strnlen(name, MOST_PADDED_NAME);
        widths[event] = (int)max_u64(name_len, (uint64_t)snprintf(NULL, 0, "%" PRIu64, largest));
        buf_repeat(out, ' ', 2 + (size_t)widths[event] - name_len);
        escape_terminal(out, name);
    }
    buf_putc(out, '\n');
    vec_each(row, &threads->rows) {
        buf_printf(out, "  %*d  %*d", id_width, row->pid, id_width, row->tid);
        for (uint32_t event = 0; event < MOST_COUNTED_EVENTS; event++)
            if (threads->has_event[event])
                buf_printf(out, "  %*" PRIu64, widths[event], row->counts[event]);
        buf_putc(out, '\n');
    }
}

int contents_thread_counts(const struct replay_options *source, struct buf *out,
                           struct tally_error *err)
{
    GUARD(replay_close) struct replay replay = {0};
    GUARD(thread_readings_fini) struct thread_readings threads = {0};
    TRY(replay_open(&replay, source, err));
    const struct perf_event_header *record;
    for (int more; (more = replay_next_raw(&replay, &record, err));) {
        TRY(more);
        if (record->type == PERF_RECORD_READ)
            TRY(take_read(&threads, &replay.reader, record, err));
    }
    if (threads.rows.len)
        write_counts(&threads, &replay, out);
    else
        buf_puts(out, "# note: no thread has counts; 'record --stat' stores them\n");
    return 0;
}
