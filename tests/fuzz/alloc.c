/* The channel of `record --alloc`, which the program can overwrite, through to the live bytes. */
#include <sys/shm.h>

#include "fuzz.h"
#include "trace/recorder/recorder.h"
#include "trace/sources/alloc/alloc.h"
#include "trace/sources/alloc/messages.h"

enum {
    MOST_MESSAGES = 64
};

static struct channel *channel;
static int segment;

static void prepare(void)
{
    segment = shmget(IPC_PRIVATE, sizeof *channel, 0600);
    channel = shmat(segment, NULL, 0);
    CHECK((intptr_t)channel != -1 && shmctl(segment, IPC_RMID, NULL) == 0);
}

static int settle(struct alloc_reader *reader)
{
    return 0;
}

/* Every message is from this process, or from none, so that no other one is looked at. */
static void fill_cells(struct cursor input)
{
    channel->sequence = UINT64_MAX;
    memset(channel->states, 0, sizeof channel->states);
    for (size_t i = 0; input.left && i < MOST_MESSAGES; i++) {
        struct alloc_message *message = &channel->cells[i].message;
        memset(message, 0, sizeof *message);
        cursor_copy(&input, message,
                    min_u64(input.left, offsetof(struct alloc_message, registers)));
        message->pid = message->pid > 0 ? getpid() : message->pid;
        message->tid = message->tid == 1 ? getpid() : message->tid;
        channel->states[i] = message->flags & 4 ? CELL_READY : CELL_AWAITED;
    }
}

static bool record(struct sample_source *source, const struct perf_event_attr *attr)
{
    struct setup setup = {.alloc = true, .stacks = STACKS_NONE};
    struct file_event events[] = {{{.f = *attr}, ALLOC_BYTES_NAME},
                                  {{.f = *attr}, LIVE_BYTES_NAME}};
    struct writer writer = {.fd = -1};
    GUARD(notes_fini) struct notes notes = {0};
    struct recorder recorder;
    CHECK(writer_open(&writer, "/dev/null", NULL) == 0 && writer_create(&writer, NULL) == 0);
    CHECK(writer_begin(&writer, events, 2, false, (char *[]){"fuzz", NULL}, -1, NULL) == 0);
    CHECK(recorder_init(&recorder, &setup, source, &writer, &notes) == 0);
    recorder_finish(&recorder);
    const struct byte_estimate *totals = recorder.allocations.totals;
    CHECK(!recorder.failure);
    CHECK(totals[EVENT_LIVE_BYTES].bytes <= totals[EVENT_ALLOC_BYTES].bytes * (1 + 1e-9));
    bool has_samples = recorder.sink.samples;
    writer_close(&writer, NULL);
    recorder_fini(&recorder);
    return has_samples;
}

static void stop(struct sample_source *source)
{
}

static bool count_lost(const struct sample_source *source, uint64_t *lost)
{
    *lost = 0;
    return true;
}

static bool run(struct cursor input, unsigned way)
{
    static const struct sample_source_ops ops = {.stop = stop, .count_lost = count_lost};
    struct sample_source source = {&ops};
    struct alloc_reader *reader = calloc(1, sizeof *reader);
    CHECK(reader && queue_init(&source.queue) == 0);
    reader->channel = channel;
    reader->segment = segment;
    reader->settle = settle;
    reader->is_enabled = true;
    struct member clock = {.attr.f = {.size = sizeof clock.attr.f,
                                      .sample_type = SOURCE_SAMPLE_TYPE | PERF_SAMPLE_RAW,
                                      .sample_id_all = 1}};
    output_init(&reader->output, &source, &(struct setup){.sideband = 1}, &clock);
    fill_cells(input);
    CHECK(alloc_reader_sweep(reader) == 0 && output_flush(&reader->output, true) == 0);
    bool is_accepted = record(&source, &reader->output.attr);
    alloc_reader_fini(reader);
    free(reader);
    queue_fini(&source.queue);
    return is_accepted;
}

const struct fuzz_target alloc_target = {"alloc", run, 1, prepare};
