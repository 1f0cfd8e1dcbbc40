/* The recorder, fed by a source that queues what no kernel without a precise PMU would. */
#include "trace/recorder/recorder.h"
#include "unit.h"

enum {
    LOST_IN_RINGS = 5
};

static void do_nothing(struct sample_source *source)
{
    (void)source;
}

static bool count_lost(const struct sample_source *source, uint64_t *lost)
{
    (void)source;
    *lost = LOST_IN_RINGS;
    return true;
}

/* The kernel's own count has only the losses in rings, and here no record reports those. */
static void test_samples_that_the_pmu_drops_count_as_lost(void **state)
{
    (void)state;
    struct sample_source source = {
        &(struct sample_source_ops){.stop = do_nothing, .count_lost = count_lost}};
    assert_int_equal(queue_init(&source.queue), 0);
    struct setup setup;
    setup_init(&setup);
    setup.stacks = STACKS_NONE;
    struct file_event event = {.attr.f.sample_type = SOURCE_SAMPLE_TYPE, .name = "cycles"};
    struct record_stream stream = {0};
    struct writer writer;
    writer_open_stream(&writer, &stream);
    assert_int_equal(writer_begin(&writer, &event, 1, false, (char *[]){NULL}, -1, NULL), 0);
    struct notes notes = {0};
    struct recorder recorder;
    assert_int_equal(recorder_init(&recorder, &setup, &source, &writer, &notes), 0);

    struct {
        struct perf_event_header header;
        uint64_t lost, task, time, cpu, id;
    } record = {{PERF_RECORD_LOST_SAMPLES, 0, sizeof record}, 7, .time = 1};
    struct record_origin origin = {&event.attr.f, 0};
    struct batch_builder builder;
    assert_true(batch_begin(&builder, &source.queue));
    batch_add(&builder, &origin, &record.header);
    builder.losses.filled = true;
    batch_end(&builder, 2);
    recorder_finish(&recorder);
    assert_int_equal(recorder.sink.lost, 7 + LOST_IN_RINGS);

    recorder_fini(&recorder);
    assert_int_equal(writer_close(&writer, NULL), 0);
    notes_fini(&notes);
    buf_fini(&stream.bytes);
    setup_fini(&setup);
    queue_fini(&source.queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_samples_that_the_pmu_drops_count_as_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
