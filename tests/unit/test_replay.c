/* The typed stream of records, and the fields of tracepoints, from a recording made in memory. */
#include "trace/perfdata/writer.h"
#include "trace/replay/replay.h"
#include "unit.h"

enum {
    WAKING_ID = 300,
    ALL_KINDS = REPLAY_WAKEUP | REPLAY_SWITCH | REPLAY_TASK | REPLAY_MAPPING | REPLAY_LOSS,
};

static const char waking_format[] =
    "name: sched_waking\nID: 300\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n\n"
    "\tfield:pid_t pid;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\tfield:short prio;\toffset:8;\tsize:2;\tsigned:1;\n"
    "\tfield:char tag[2];\toffset:10;\tsize:2;\tsigned:0;\n"
    "\tfield:__data_loc char[] comm;\toffset:12;\tsize:4;\tsigned:0;\n"
    "\tfield:__rel_loc char[] tail;\toffset:16;\tsize:4;\tsigned:0;\n\n"
    "print fmt: \"pid=%d\", REC->pid\n";

struct waking {
    uint16_t type;
    uint8_t flags, preempt_count;
    int32_t pid;
    int16_t prio;
    char tag[2];
    uint32_t comm, tail;
    char text[8];
};

static const struct waking waking = {WAKING_ID,    0,           0,        9, -2, {'o', 'k'},
                                     4 << 16 | 20, 2 << 16 | 4, "app\0xy"};

static void put_tracing_data(struct buf *out)
{
    static const char start[] = "\027\010\104tracing0.6\0\0\010\0\020\0\0";
    buf_add(out, start, sizeof start - 1);
    for (int i = 0; i < 2; i++) {
        buf_add(out, "header", sizeof "header");
        put_u64(out, 0);
    }
    put_u32(out, 0);
    put_u32(out, 1);
    buf_add(out, "sched", sizeof "sched");
    put_u32(out, 1);
    put_u64(out, strlen(waking_format));
    buf_puts(out, waking_format);
    buf_repeat(out, '\0', 8 + -out->len % 8);
}

static void put_switch(struct writer *writer, uint16_t misc, uint64_t time)
{
    uint64_t id[8];
    size_t start = record_begin(&writer->pending, PERF_RECORD_SWITCH, misc);
    buf_add(&writer->pending, (const char *)id,
            sample_id_encode(&(struct sample){.id = 1, .time = time, .pid = 7, .tid = 8},
                             writer->events->attr.f.sample_type, id));
    record_end(&writer->pending, start);
}

static void put_waking(struct writer *writer, uint8_t flags, uint32_t size, uint64_t time)
{
    struct waking payload = waking;
    payload.flags = flags;
    write_sample(
        writer, 1,
        &(struct sample){.time = time, .pid = 7, .tid = 7, .raw = &payload, .raw_size = size},
        PERF_RECORD_MISC_KERNEL, STACK_UNCHECKED);
}

/* One record at each of the times 1 to 9. */
static void make_recording(struct record_stream *stream)
{
    uint64_t type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    const struct file_event events[] = {
        {{.f = {PERF_TYPE_SOFTWARE, .sample_type = type, .sample_id_all = 1}}, "cpu-clock"},
        {{.f = {PERF_TYPE_TRACEPOINT, .config = WAKING_ID, .sample_type = type | PERF_SAMPLE_RAW,
                .sample_id_all = 1}},
         "sched:sched_waking"},
    };
    struct writer writer;
    writer_open_stream(&writer, stream);
    assert_int_equal(writer_begin(&writer, events, 2, false, (char *[]){NULL}, -1, NULL), 0);
    GUARD(buf_fini) struct buf tracing = {0};
    put_tracing_data(&tracing);
    size_t start = record_begin(&writer.pending, RECORD_TRACING_DATA, 0);
    put_u32(&writer.pending, (uint32_t)tracing.len);
    record_end(&writer.pending, start);
    buf_add(&writer.pending, tracing.data, tracing.len);

    write_sideband(&writer, &(struct sideband){PERF_RECORD_COMM, 7, 7, .comm = "app"}, 1);
    write_sideband(&writer,
                   &(struct sideband){PERF_RECORD_MMAP2, 7, 7, .start = 4096, .size = 4096,
                                      .file.path = "/app"},
                   2);
    write_sideband(&writer, &(struct sideband){PERF_RECORD_FORK, 7, 8, 7, 7}, 3);
    write_sample(&writer, 0, &(struct sample){.ip = 5000, .time = 4, .pid = 7, .tid = 8},
                 PERF_RECORD_MISC_USER, STACK_UNCHECKED);
    put_switch(&writer, PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, 5);
    put_waking(&writer, 0, sizeof waking, 6);
    put_waking(&writer, 0x08, sizeof waking, 7);
    put_waking(&writer, 0, 4, 8); /* it ends before its pid */
    write_lost(&writer, 12, 9);
    writer_flush(&writer);
    assert_int_equal(writer_close(&writer, NULL), 0);
    stream->ended = true;
}

static struct record_stream stream;
static struct replay_options options;
static struct replay replay;

static void begin(unsigned kinds)
{
    make_recording(&stream);
    options = (struct replay_options){"test", &stream, kinds};
    assert_int_equal(replay_open(&replay, &options, NULL), 0);
}

static int end(void **state)
{
    replay_close(&replay);
    buf_fini(&stream.bytes);
    stream = (struct record_stream){0};
    return 0;
}

static struct replayed_record next(enum replay_kind kind, uint64_t time)
{
    struct replayed_record record;
    assert_int_equal(replay_next(&replay, &record, NULL), 1);
    assert_int_equal(record.kind, kind);
    assert_int_equal(record.at.sample.time, time);
    return record;
}

static void each_kind_of_record_comes_decoded_and_in_order(void **state)
{
    begin(ALL_KINDS);
    assert_string_equal(next(REPLAY_TASK, 1).at.thread->comm, "app");
    assert_string_equal(next(REPLAY_MAPPING, 2).sideband.file.path, "/app");
    assert_int_equal(next(REPLAY_TASK, 3).sideband.parent_tid, 7);
    assert_non_null(process_find(next(REPLAY_SAMPLE, 4).at.thread->process, 5000));
    struct replayed_record record = next(REPLAY_SWITCH, 5);
    assert_true(record.context_switch.is_out && record.context_switch.is_preempted);
    assert_int_equal(record.at.thread->tid, 8);
    record = next(REPLAY_WAKEUP, 6);
    assert_true(record.at.thread->tid == 7 && record.wakeup.tid == 9 &&
                !record.wakeup.from_interrupt);
    assert_true(next(REPLAY_WAKEUP, 7).wakeup.from_interrupt);
    assert_int_equal(next(REPLAY_LOSS, 9).lost, 12);
    assert_int_equal(replay_next(&replay, &record, NULL), 0);
    assert_true(string_vec_has(&replay.notes.lines, "1 malformed record is passed over"));
}

static void only_samples_come_unless_more_is_asked_for(void **state)
{
    begin(0);
    assert_string_equal(next(REPLAY_SAMPLE, 4).at.thread->comm, "app");
    for (uint64_t time = 6; time <= 8; time++)
        next(REPLAY_SAMPLE, time);
    assert_int_equal(replay_next(&replay, &(struct replayed_record){0}, NULL), 0);
    assert_int_equal(replay.lost, 12);
}

static const struct tracepoint_format *format_of_waking(void)
{
    begin(0);
    next(REPLAY_SAMPLE, 4);
    assert_null(tracepoints_find(replay_tracepoints(&replay), WAKING_ID + 1));
    return tracepoints_find(replay_tracepoints(&replay), WAKING_ID);
}

static void fields_are_found_by_name(void **state)
{
    const struct tracepoint_format *format = format_of_waking();
    struct cursor payload = {(const char *)&waking, sizeof waking};
    int64_t number;
    assert_true(tracepoint_number(tracepoint_field(format, "prio"), payload, &number));
    assert_int_equal(number, -2);
    assert_false(tracepoint_number(tracepoint_field(format, "absent"), payload, &number));
    assert_false(tracepoint_number(tracepoint_field(format, "comm"), payload, &number));
    const char *const texts[][2] = {{"tag", "ok"}, {"comm", "app"}, {"tail", "xy"}};
    array_each(text, texts) {
        struct cursor bytes;
        assert_true(tracepoint_bytes(tracepoint_field(format, (*text)[0]), payload, &bytes));
        assert_int_equal(strnlen(bytes.at, bytes.left), strlen((*text)[1]));
        assert_memory_equal(bytes.at, (*text)[1], strlen((*text)[1]));
    }
}

static void no_field_reaches_past_its_payload(void **state)
{
    const struct tracepoint_format *format = format_of_waking();
    for (size_t size = 0; size <= sizeof waking; size++) {
        struct cursor payload = {(const char *)&waking, size};
        struct cursor bytes;
        assert_int_equal(tracepoint_bytes(tracepoint_field(format, "pid"), payload, &bytes),
                         size >= 8);
        assert_int_equal(tracepoint_bytes(tracepoint_field(format, "comm"), payload, &bytes),
                         size >= 24);
        assert_int_equal(tracepoint_fits(format, payload), size >= 26);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_kind_of_record_comes_decoded_and_in_order, end),
        cmocka_unit_test_teardown(only_samples_come_unless_more_is_asked_for, end),
        cmocka_unit_test_teardown(fields_are_found_by_name, end),
        cmocka_unit_test_teardown(no_field_reaches_past_its_payload, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
