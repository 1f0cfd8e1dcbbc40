/* A runtime's functions, from the sink through a live stream into a profile. */
#include <stdio.h>

#include "model/profile/profile.h"
#include "trace/recorder/sink.h"
#include "unit.h"

enum {
    PID = 5000000, /* above any real one */
    CODE = 0x10000000,
    MANY = 5000, /* functions, which fill several sections */
};

struct fixture {
    struct recorded_tasks tasks;
    struct record_stream stream;
    struct file_event event;
    struct writer writer;
    struct notes notes;
    struct record_sink sink;
};

static void apply(struct fixture *f, struct sideband change)
{
    assert_int_equal(tasks_apply(&f->tasks, &change), 0);
    f->sink.now++;
    record_sink_sideband(&f->sink, &change);
}

static void begin_program(struct fixture *f)
{
    apply(f, (struct sideband){PERF_RECORD_COMM, PID, PID, .comm = "java", .is_exec = true});
    apply(f, (struct sideband){PERF_RECORD_MMAP2, PID, PID, .start = CODE, .size = 4096,
                               .file = anonymous_memory});
}

static int set_up(void **state)
{
    struct fixture *f = *state = calloc(1, sizeof *f);
    if (!f)
        return -1;
    f->event.name = "cycles";
    f->event.attr.f.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    writer_open_stream(&f->writer, &f->stream);
    TRY(writer_begin(&f->writer, &f->event, 1, false, (char *[]){NULL}, -1, NULL));
    TRY(record_sink_init(&f->sink, &f->writer, &f->tasks, &f->notes));
    begin_program(f);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    record_sink_fini(&f->sink);
    tasks_fini(&f->tasks);
    writer_close(&f->writer, NULL);
    buf_fini(&f->stream.bytes);
    notes_fini(&f->notes);
    free(f);
    return 0;
}

static int add_function(struct fixture *f, const char *name, const char *source)
{
    return runtime_functions_add(&f->sink.functions,
                                 &(struct runtime_function){RUNTIME_HOTSPOT, name, source});
}

/* In generated code, which executes that function unless it is 0. */
static void add_sample(struct fixture *f, int function)
{
    struct stack_frame frames[] = {{runtime_address((uint32_t)function, 7)}, {CODE}};
    struct call_stack stack = {.frames = frames + !function, .count = 2 - !function};
    struct sample sample = {.ip = CODE, .pid = PID, .tid = PID, .time = ++f->sink.now, .period = 1};
    assert_int_equal(record_sink_sample(&f->sink, 0, thread_get(&f->tasks.processes, PID, PID),
                                        &sample, PERF_RECORD_MISC_USER, stack),
                     0);
}

static bool ends_with_note(struct fixture *f, const char *words)
{
    assert_int_equal(record_sink_flush(&f->sink, true), 0);
    vec_each(note, &f->notes.lines)
        if (strstr(*note, words))
            return true;
    return false;
}

static void a_live_reader_has_each_name_by_its_first_sample(void **state)
{
    struct fixture *f = *state;
    struct replay_options options = {.input = "live", .live = &f->stream};
    struct profile profile = {0};
    struct tally_error err;
    struct loader *loader;
    assert_int_equal(loader_open(&loader, &profile, &options, KEEP_LINES, &err), 0);
    for (size_t round = 1; round <= 2; round++) {
        char name[32];
        int last = 0;
        for (int i = 0; i < MANY; i++) {
            snprintf(name, sizeof name, "pkg.Round%zu.f%d", round, i);
            last = add_function(f, name, "pkg/Round.java");
        }
        add_sample(f, last);
        assert_int_equal(record_sink_flush(&f->sink, false), 0);
        assert_int_equal(loader_run(loader, &err), 1);
        assert_int_equal(profile.stacks.weights.len, round);
        struct location_info leaf = profile_leaf(&profile, vec_last(&profile.stacks.weights)->node);
        assert_string_equal(leaf.name, name);
        assert_string_equal(leaf.file, "Round.java");
        assert_int_equal(leaf.line, 7);
    }
    loader_free(loader);
    profile_fini(&profile);
}

static void equal_functions_share_a_number(void **state)
{
    assert_int_equal(add_function(*state, "f", "a"), 1);
    assert_int_equal(add_function(*state, "f", "b"), 2);
    assert_int_equal(add_function(*state, "f", "a"), 1);
}

static void a_name_beyond_the_limit_is_refused_with_a_note(void **state)
{
    char name[LIMIT_RUNTIME_TEXT + 2] = "";
    memset(name, 'x', LIMIT_RUNTIME_TEXT + 1);
    assert_int_equal(add_function(*state, name + 1, name + 1), 1);
    assert_false(ends_with_note(*state, "have no frames"));
    assert_int_equal(add_function(*state, name, ""), 0);
    assert_true(ends_with_note(*state, "have no frames"));
}

static void code_that_runs_a_named_function_needs_no_perf_map(void **state)
{
    add_sample(*state, add_function(*state, "f", ""));
    assert_false(ends_with_note(*state, "has no names"));
}

static void a_runtime_that_is_read_gets_no_advice_until_the_next_exec(void **state)
{
    struct fixture *f = *state;
    record_sink_follow_runtime(&f->sink, RUNTIME_HOTSPOT, PID);
    add_sample(f, 0);
    assert_false(ends_with_note(f, "has no names"));
    begin_program(f);
    add_sample(f, 0);
    assert_true(ends_with_note(f, "jcmd"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_live_reader_has_each_name_by_its_first_sample, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(equal_functions_share_a_number, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_name_beyond_the_limit_is_refused_with_a_note, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(code_that_runs_a_named_function_needs_no_perf_map, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_runtime_that_is_read_gets_no_advice_until_the_next_exec,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
