#include "views/script/script.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

#include "io/sink.h"
#include "views/report/report.h"
#include "views/script/counts.h"
#include "views/script/lines.h"

enum {
    WRITE_BYTES = 1 << 18, /* of text and insertions, which are worth waking the writer for */
    BATCH_BYTES = 1 << 20, /* with payloads, where each write costs a fork */
};

struct script {
    const struct script_options *options;
    struct replay_options source;
    struct replay replay;
    struct script_lines lines;
    bool began;              /* the header, if one is wanted, has been written */
    bool sampled;            /* a sample has been read, so all events are known */
    int input_flags;         /* to put back; -1 if they are as they were */
    uint64_t kernel_changes; /* the replay's count when the frames were last forgotten */
    struct tally_error *err;
    struct text_writer writer;
};

static void script_fini(struct script *s)
{
    if (s->input_flags >= 0)
        fcntl(s->replay.reader.fd, F_SETFL, s->input_flags);
    text_writer_fini(&s->writer);
    lines_fini(&s->lines);
    replay_close(&s->replay);
}

static int start_writing(struct script *s, bool at_once, struct tally_error *err)
{
    TRY(text_writer_wait(&s->writer, err));
    TRY(payloads_fill(&s->lines.payloads, &s->lines.out, err));
    TRY(replay_check(&s->replay, err));
    text_writer_start(&s->writer, &s->lines.out, &s->lines.frames.insertions, at_once);
    return 0;
}

static int flush(struct script *s, struct tally_error *err)
{
    return start_writing(s, true, err) ?: text_writer_wait(&s->writer, err);
}

static int flush_if_full(struct script *s)
{
    struct script_lines *lines = &s->lines;
    if (UNLIKELY(lines->out.failed || frames_are_full(&lines->frames))) {
        TRY(flush(s, s->err));
        frames_drop_texts(&lines->frames);
    }
    size_t held = lines->out.len + lines->payloads.raw.len +
                  lines->frames.insertions.len * sizeof(struct insertion);
    return held >= (lines->payloads.pending.len ? BATCH_BYTES : WRITE_BYTES)
               ? start_writing(s, false, s->err)
               : 0;
}

/* Runs before each line, because a pipe describes its events among its records. */
static int get_ready(struct script *s, bool is_sample)
{
    if (is_sample && !s->sampled)
        s->lines.layouts.len = 0;
    if (s->lines.layouts.len != s->replay.reader.events.len) {
        /* A new event may have payloads, which cannot share a text with insertions. */
        TRY(s->lines.frames.insertions.len ? flush(s, s->err) : 0);
        TRY(lines_lay_out(&s->lines, s->err));
    }
    s->sampled |= is_sample;
    if (s->began)
        return 0;
    s->began = true;
    if (s->options->header)
        report_replay_header(&s->replay, &s->lines.out);
    return 0;
}

static int take_record(struct script *s, struct replayed_record *record)
{
    /* The cache is keyed by image, so it cannot detect that kernel symbols changed. */
    if (s->kernel_changes != s->replay.kernel_changes)
        frames_forget(&s->lines.frames);
    s->kernel_changes = s->replay.kernel_changes;
    TRY(get_ready(s, record->kind == REPLAY_SAMPLE));
    if (record->kind == REPLAY_SAMPLE)
        lines_add_sample(&s->lines, &record->at);
    else
        lines_add_record(&s->lines, record);
    return flush_if_full(s);
}

/* Show what a running recorder has sent before waiting for more. */
static void stop_blocking(struct script *s)
{
    int fd = s->replay.reader.fd;
    struct stat input;
    if (fstat(fd, &input) == 0 && S_ISFIFO(input.st_mode) &&
        (s->input_flags = fcntl(fd, F_GETFL)) >= 0)
        s->replay.reader.is_live = fcntl(fd, F_SETFL, s->input_flags | O_NONBLOCK) == 0;
}

static int take_samples(struct script *s)
{
    struct replayed_record record;
    for (int more; (more = replay_next(&s->replay, &record, s->err));) {
        if (more == -EAGAIN) {
            TRY(flush(s, s->err));
            poll(&(struct pollfd){s->replay.reader.fd, POLLIN}, 1, -1);
            continue;
        }
        if (more < 0) {
            flush(s, NULL);
            return more;
        }
        if (s->options->only_header)
            break;
        TRY(take_record(s, &record));
    }
    TRY(get_ready(s, false));
    return flush(s, s->err);
}

static void print_notes(const struct replay *replay, uint64_t cuts, uint64_t joins)
{
    if (cuts)
        say("tally: note: the outer frames of %" PRIu64 " stack%s are missing; -F +cut marks where",
            cuts, plural(cuts));
    if (joins)
        say("tally: note: the outer frames of %" PRIu64 " stack%s are a guess; -F +cut marks which",
            joins, plural(joins));
    if (replay->lost)
        say("tally: note: the recording lost %" PRIu64 " record%s", replay->lost,
            plural(replay->lost));
    vec_each(note, &replay->notes.lines)
        say("tally: note: %s", *note);
    if (replay->damage)
        say("tally: warning: %s", replay->damage);
}

int script_run(const struct script_options *options, const struct replay_options *source,
               struct tally_error *err)
{
    GUARD(script_fini) struct script s = {options, *source, .input_flags = -1, .err = err};
    s.lines = (struct script_lines){options, &s.replay};
    /* A bar would mix with text on the terminal, or with a pager's. */
    struct stat output;
    s.source.progress &= fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
    s.source.keeps_spans_whole = true;
    s.source.look_ahead = !options->only_header;
    s.source.kinds = options->only_header ? 0 : options->show;
    TRY(replay_open(&s.replay, &s.source, err));
    if (!options->only_header && reader_has_counts(&s.replay.reader))
        return script_print_counts(options, &s.replay, err);
    stop_blocking(&s);
    int rc = take_samples(&s);
    filter_check_times(&s.source.filter, s.replay.first_time, s.replay.last_time, &s.replay.notes);
    if (rc == 0 && !options->only_header)
        print_notes(&s.replay, s.lines.unmarked_cuts, s.lines.unmarked_joins);
    return rc == -EPIPE ? 0 : rc;
}
