/* What the recorder keeps of tasks, files and generated code, fed with records in a chosen order.
 */
#include <stdio.h>

#include "sys/clock.h"
#include "sys/file.h"
#include "trace/recorder/sink.h"
#include "unit.h"

enum {
    PARENT = 5000000, /* above any real pid */
    CODE = 0x10000000,
    CODE_BYTES = 4096,
};

struct fixture {
    struct recorded_tasks tasks;
    struct record_stream stream;
    struct file_event event;
    struct writer writer;
    struct notes notes;
    struct jit_store jit;
    char program[32];
    struct path map;
};

static int set_up(void **state)
{
    struct fixture *f = *state = malloc(sizeof *f);
    if (!f)
        return -1;
    *f = (struct fixture){.event.name = "cycles",
                          .jit = {&f->writer, &f->tasks, &f->notes},
                          .program = "/tmp/tally-program-XXXXXX"};
    path_printf(&f->map, "/tmp/perf-%d.map", getpid());
    writer_open_stream(&f->writer, &f->stream);
    return close(mkstemp(f->program))
               ?: writer_begin(&f->writer, &f->event, 1, false, (char *[]){NULL}, -1, NULL);
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    unlink(f->program);
    unlink(f->map.text);
    jit_store_fini(&f->jit);
    tasks_fini(&f->tasks);
    writer_close(&f->writer, NULL);
    buf_fini(&f->stream.bytes);
    notes_fini(&f->notes);
    free(f);
    return 0;
}

/* Returns the change as the recording gets it. */
static struct sideband apply(struct fixture *f, struct sideband change, uint64_t time)
{
    assert_int_equal(tasks_apply(&f->tasks, &change), 0);
    assert_int_equal(jit_store_take(&f->jit, &change, time), 0);
    return change;
}

static struct sideband fork_of(pid_t pid, pid_t tid, pid_t parent)
{
    return (struct sideband){PERF_RECORD_FORK, pid, tid, parent, parent};
}

static struct sideband exec_of(pid_t pid)
{
    return (struct sideband){PERF_RECORD_COMM, pid, pid, .comm = "app", .is_exec = true};
}

static struct sideband mapping_of(pid_t pid, const char *path, uint64_t inode)
{
    return (struct sideband){PERF_RECORD_MMAP2,
                             pid,
                             pid,
                             .start = CODE,
                             .size = CODE_BYTES,
                             .file = {path, .inode = inode}};
}

static void flush(struct fixture *f, uint64_t now, bool is_last)
{
    assert_int_equal(tasks_sweep(&f->tasks), 0);
    assert_int_equal(jit_store_flush(&f->jit, now, is_last), 0);
}

/* The least ELF file, with no build ID. Returns its inode. */
static uint64_t write_program(const struct fixture *f, off_t padding)
{
    const Elf64_Ehdr header = {
        {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_DYN};
    GUARD(fd_close) int fd = open(f->program, O_WRONLY | O_CLOEXEC);
    struct stat info = {0};
    assert_int_equal(write(fd, &header, sizeof header), sizeof header);
    assert_int_equal(ftruncate(fd, (off_t)sizeof header + padding) ?: fstat(fd, &info), 0);
    return info.st_ino;
}

static void test_tables_stay_small_while_ever_new_programs_come_and_go(void **state)
{
    struct fixture *f = *state;
    uint32_t highest_index = 0;
    for (pid_t pid = PARENT + 1; pid <= PARENT + 10000; pid++) {
        struct path path;
        apply(f, fork_of(pid, pid, PARENT), (uint64_t)pid * NS_PER_MS);
        apply(f, mapping_of(pid, path_printf(&path, "/nonexistent/%d", pid), 1), 0);
        const struct process *process = process_by_pid(&f->tasks.processes, pid);
        highest_index = (uint32_t)max_u64(highest_index, process_find(process, CODE)->image->index);
        if (pid % 10 == 0)
            apply(f, mapping_of(pid, "//anon", 0), 0);
        apply(f, (struct sideband){PERF_RECORD_EXIT, pid, pid}, (uint64_t)pid * NS_PER_MS);
        if (pid % 100 == 0)
            flush(f, (uint64_t)pid * NS_PER_MS, false);
    }
    assert_in_range(f->tasks.processes.threads.len, 1, 4100);
    assert_in_range(f->tasks.processes.processes.len, 1, 4100);
    assert_in_range(f->tasks.images.images.len, 0, 20);
    assert_in_range(f->tasks.files.known.len, 0, 20);
    assert_in_range(highest_index, 99, 150);
}

static void test_a_forgotten_version_of_a_file_shares_no_names_with_a_later_one(void **state)
{
    struct fixture *f = *state;
    uint64_t keys[4];
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        apply(f, fork_of(PARENT + 1, PARENT + 1, PARENT), 1);
        struct sideband stored =
            apply(f, mapping_of(PARENT + 1, f->program, write_program(f, (off_t)i)), 1);
        keys[i] = image_key_of(&stored.file, 0);
        apply(f, (struct sideband){PERF_RECORD_EXIT, PARENT + 1, PARENT + 1}, 1);
        flush(f, 1, false);
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(keys[earlier], keys[i]);
    }
    /* Only the first may have seemed older than the recording, and so be open still. */
    assert_in_range(f->tasks.files.known.len, 0, 1);
}

static void test_a_file_that_could_not_be_opened_early_is_tried_at_its_turn(void **state)
{
    struct fixture *f = *state;
    struct sideband change = mapping_of(PARENT, f->program, write_program(f, 0));
    f->writer.pending.len = 0;
    write_sideband(&f->writer, &change, 1);
    struct path aside;
    assert_int_equal(rename(f->program, path_printf(&aside, "%s.aside", f->program)), 0);
    assert_int_equal(tasks_open_early(&f->tasks, (const void *)f->writer.pending.data,
                                      &(struct process_mapping){0}),
                     0);
    assert_int_equal(rename(aside.text, f->program), 0);
    apply(f, change, 1);
    assert_int_equal(f->tasks.early.len, 1);
    assert_non_null(process_find(process_by_pid(&f->tasks.processes, PARENT), CODE)->image->binary);
}

static void test_a_thread_that_calls_exec_leaves_its_own_tid(void **state)
{
    struct fixture *f = *state;
    struct sideband exec = exec_of(PARENT);
    struct sideband gone;
    apply(f, exec, 1);
    assert_false(tasks_find_replaced(&f->tasks, &exec, &gone));
    apply(f, fork_of(PARENT, PARENT + 1, PARENT), 2);
    apply(f, (struct sideband){PERF_RECORD_EXIT, PARENT, PARENT}, 3);
    assert_true(tasks_find_replaced(&f->tasks, &exec, &gone));
    assert_int_equal(apply(f, gone, 4).tid, PARENT + 1);
    assert_false(tasks_find_replaced(&f->tasks, &exec, &gone));
    apply(f, exec, 4);
    assert_int_equal(process_by_pid(&f->tasks.processes, PARENT)->threads, 1);
}

/* Writes this process's perf map anew, and dates it by the records' clock. */
static void write_map(const struct fixture *f, const char *name, uint64_t time)
{
    GUARD(fd_close) int fd = open(f->map.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(dprintf(fd, "%x 100 %s\n", CODE, name) > 0);
    struct timespec date;
    uint64_t before;
    do {
        before = clock_now();
        clock_gettime(CLOCK_REALTIME, &date);
    } while (clock_now() - before > NS_PER_MS / 10);
    uint64_t ns = timespec_ns(date) - (before - time);
    date = (struct timespec){(time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC)};
    assert_int_equal(futimens(fd, (struct timespec[]){date, date}), 0);
}

static void sample_code(struct fixture *f, uint64_t time)
{
    const struct process *process = process_by_pid(&f->tasks.processes, getpid());
    assert_int_equal(jit_store_add(&f->jit, process, process_find(process, CODE)->image, CODE), 0);
    assert_int_equal(jit_store_poll(&f->jit, time), 0);
}

/* Starts a program that generates code, ten seconds ago, and returns that time. */
static uint64_t start_generating(struct fixture *f)
{
    uint64_t start = clock_now() - 10 * NS_PER_SEC;
    apply(f, fork_of(getpid(), getpid(), PARENT), start);
    apply(f, mapping_of(getpid(), "//anon", 0), start);
    return start;
}

static void exec_and_generate(struct fixture *f, uint64_t time)
{
    apply(f, exec_of(getpid()), time);
    apply(f, mapping_of(getpid(), "//anon", 0), time);
    sample_code(f, time);
    flush(f, time + NS_PER_SEC, true);
}

static size_t times_stored(const struct fixture *f, const char *name)
{
    const struct buf *bytes = &f->writer.pending;
    size_t count = 0;
    for (size_t i = 0; i + strlen(name) <= bytes->len; i++)
        count += !memcmp(bytes->data + i, name, strlen(name));
    return count;
}

static void test_a_map_that_is_read_ahead_of_an_exec_is_the_next_programs(void **state)
{
    struct fixture *f = *state;
    uint64_t start = start_generating(f);
    uint64_t exec = start + NS_PER_SEC;
    write_map(f, "the first", start + NS_PER_MS);
    sample_code(f, start);
    /* The date of a file lags by up to a tick. */
    write_map(f, "the second", exec - 4 * NS_PER_MS);
    sample_code(f, exec - NS_PER_MS);
    flush(f, exec - NS_PER_MS, false);
    exec_and_generate(f, exec);
    assert_int_equal(f->notes.lines.len, 0);
    assert_int_equal(times_stored(f, "the first"), 1);
    assert_int_equal(times_stored(f, "the second"), 1);
}

static void test_code_whose_map_was_written_over_unread_has_a_note_and_no_name(void **state)
{
    struct fixture *f = *state;
    uint64_t exec = start_generating(f) + NS_PER_SEC;
    write_map(f, "the second", exec - 4 * NS_PER_MS);
    sample_code(f, exec - NS_PER_MS);
    exec_and_generate(f, exec);
    assert_int_equal(times_stored(f, "the second"), 1);
    assert_int_equal(f->notes.lines.len, 1);
    assert_non_null(strstr(f->notes.lines.items[0], "share one perf map"));
}

static void test_a_stack_that_does_not_fit_its_record_is_cut(void **state)
{
    struct fixture *f = *state;
    static struct stack_frame frames[LIMIT_FRAMES];
    static const char raw[4092];
    f->event.attr.f.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
    f->writer.pending.len = 0;
    GUARD(record_sink_fini) struct record_sink sink;
    assert_int_equal(record_sink_init(&sink, &f->writer, &f->tasks, &f->notes), 0);
    assert_int_equal(record_sink_sample(&sink, 0, thread_get(&f->tasks.processes, PARENT, PARENT),
                                        &(struct sample){.raw = raw, .raw_size = sizeof raw},
                                        PERF_RECORD_MISC_USER,
                                        (struct call_stack){frames, LIMIT_FRAMES, STACK_COMPLETE}),
                     0);
    assert_int_equal(f->writer.pending.len, UINT16_MAX / 8 * 8);
    assert_int_equal(sink.stacks[STACK_CUT], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_tables_stay_small_while_ever_new_programs_come_and_go,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_a_forgotten_version_of_a_file_shares_no_names_with_a_later_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_a_file_that_could_not_be_opened_early_is_tried_at_its_turn, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_thread_that_calls_exec_leaves_its_own_tid, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            test_a_map_that_is_read_ahead_of_an_exec_is_the_next_programs, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_code_whose_map_was_written_over_unread_has_a_note_and_no_name, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_stack_that_does_not_fit_its_record_is_cut, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
