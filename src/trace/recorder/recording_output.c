#include "trace/recorder/recording_output.h"

#include <inttypes.h>

#include "io/sink.h"
#include "sys/clock.h"

#define CUT_POLL_NS (25 * NS_PER_MS)

int recording_output_check(const struct setup *setup, const struct writer *writer,
                           struct tally_error *err)
{
    const struct output_policy *policy = &setup->policy;
    if (policy->most_files && !policy->switches)
        return error_set(err, EINVAL, "--switch-max-files needs --switch-output");
    if (policy->stamps_names && writer && writer->is_pipe)
        return error_set_hint(err, EINVAL, "give -o a file's name",
                              "%s renames files, and '%.200s' is a pipe or a device",
                              policy->switches ? "--switch-output" : "--timestamp-filename",
                              buf_text(&writer->path));
    if (setup->alloc && (policy->switches || policy->overwrites))
        return error_set_hint(err, EINVAL, "--max-size works with it",
                              "--alloc knows what is live only at the end of a whole recording, so "
                              "it cannot be combined with %s",
                              policy->switches ? "--switch-output" : "--overwrite");
    if (policy->overwrites && policy->switch_bytes)
        return error_set_hint(
            err, EINVAL, "switch by signal or by time",
            "with --overwrite a file does not grow, so it cannot be switched by size");
    return 0;
}

static const struct output_policy *policy_of(const struct recording_output *output)
{
    return &output->recorder->setup->policy;
}

static void keep_failure(struct recording_output *output, int rc)
{
    output->recorder->failure = output->recorder->failure ?: -rc;
}

static uint64_t next_cut(const struct recording_output *output)
{
    return min_u64(output->timer_due, output->requests[0] ?: UINT64_MAX);
}

static uint64_t room_below(uint64_t limit, uint64_t used)
{
    return limit ? limit - min_u64(limit, used) : UINT64_MAX;
}

/* Until a limit on size is reached. It counts records as they are before compression. */
static uint64_t room_left(const struct recording_output *output)
{
    const struct output_policy *policy = policy_of(output);
    const struct writer *writer = output->recorder->sink.writer;
    if (writer->held)
        return kept_parts_room(&output->kept);
    return min_u64(room_below(policy->most_bytes, writer->bytes),
                   room_below(policy->switch_bytes,
                              writer->bytes - min_u64(writer->bytes, output->opening_bytes)));
}

static void set_boundary(struct recording_output *output)
{
    struct recorder *recorder = output->recorder;
    const struct writer *writer = recorder->sink.writer;
    uint64_t room = room_left(output);
    bool is_over = writer->failure || recorder->failure || recorder->stopped_at;
    recorder->boundary.time = is_over ? UINT64_MAX : next_cut(output);
    recorder->boundary.bytes =
        is_over || room == UINT64_MAX ? UINT64_MAX : writer->flushed_bytes + max_u64(room, 1);
}

void recording_output_notes(struct recording_output *output)
{
    const struct notes *notes = output->recorder->notes;
    while (output->notes_written < notes->lines.len) {
        const char *line = notes->lines.items[output->notes_written++];
        write_section(output->recorder->sink.writer, SECTION_NOTE, 0, line, strlen(line) + 1);
    }
}

static double seconds(uint64_t from, uint64_t to)
{
    return (double)(to - min_u64(from, to)) / NS_PER_SEC;
}

/* A note that is true of this file alone. */
static void write_extent(struct recording_output *output, uint64_t end)
{
    const struct kept_parts *kept = &output->kept;
    uint64_t since = kept->dropped_parts ? kept->parts.items->since : output->file_start;
    GUARD(buf_fini) struct buf text = {0};
    if (policy_of(output)->switches)
        buf_printf(&text,
                   "this is file %" PRIu64 " of a recording with --switch-output, from %.3f s "
                   "to %.3f s after its start",
                   output->series.files + 1, seconds(output->start, since),
                   seconds(output->start, end));
    if (kept->dropped_parts)
        buf_printf(&text,
                   "%s holds only the last %.3f s of %.3f s: %" PRIu64
                   " earlier sample%s overwritten",
                   text.len ? "; it" : "this recording", seconds(since, end),
                   seconds(output->file_start, end), kept->dropped_samples,
                   kept->dropped_samples == 1 ? " was" : "s were");
    keep_failure(output, text.failed ? -ENOMEM : 0);
    if (text.len && policy_of(output)->switches)
        write_section(output->recorder->sink.writer, SECTION_NOTE, 0, text.data, text.len + 1);
    else if (text.len)
        notes_add(output->recorder->notes, "%s", text.data);
}

static void end_file(struct recording_output *output, uint64_t time, int cause)
{
    const struct output_policy *policy = policy_of(output);
    struct recorder *recorder = output->recorder;
    struct writer *writer = recorder->sink.writer;
    if (writer->held) {
        writer_flush(writer);
        kept_parts_end(&output->kept, writer);
        keep_failure(output, record_sink_restate_functions(&recorder->sink));
        output->notes_written = 0;
    }
    write_extent(output, time);
    if (policy->overwrites)
        kept_parts_write(&output->kept, writer);
    recording_output_notes(output);
    writer_end(writer, cause ?: recorder->failure);
    if (policy->stamps_names && !writer->failure)
        keep_failure(output,
                     file_series_add(&output->series, writer, policy->most_files, recorder->notes));
}

static void begin_file(struct recording_output *output, uint64_t time)
{
    struct recorder *recorder = output->recorder;
    struct writer *writer = recorder->sink.writer;
    write_section(writer, SECTION_SAMPLER, 0, &(uint32_t){recorder->setup->sampler_used},
                  sizeof(uint32_t));
    output->file_start = time;
    output->notes_written = 0;
    if (policy_of(output)->overwrites)
        writer_flush(writer);
}

static void begin_part(struct recording_output *output, uint64_t time)
{
    struct recorder *recorder = output->recorder;
    struct writer *writer = recorder->sink.writer;
    recorder_begin_part(recorder);
    if (policy_of(output)->overwrites) {
        keep_failure(output, kept_parts_begin(&output->kept, writer, time));
        return;
    }
    keep_failure(output, record_sink_restate_functions(&recorder->sink));
    writer_flush(writer);
    output->opening_bytes = writer->bytes;
}

static void switch_file(struct recording_output *output, uint64_t time)
{
    struct recorder *recorder = output->recorder;
    struct writer *writer = recorder->sink.writer;
    recorder_end_part(recorder, time, true);
    output->before_switch(output->context);
    end_file(output, time, 0);
    if (writer->failure)
        return;
    if (recorder->setup->announce_file)
        recorder->setup->announce_file(buf_text(&output->series.latest), writer->samples.count);
    writer_reopen(writer);
    begin_file(output, time);
    begin_part(output, time);
}

static void cut_by_time(struct recording_output *output, uint64_t next)
{
    uint64_t time = next_cut(output);
    uint64_t period = policy_of(output)->switch_ns;
    if (time == output->timer_due) {
        /* Periods without any record, as while tally was stopped, get one file between them. */
        output->timer_due += max_u64((next - time) / period, 1) * period;
    } else {
        output->requests[0] = output->requests[1];
        output->requests[1] = 0;
    }
    switch_file(output, time);
}

static void cut_by_size(struct recording_output *output)
{
    struct recorder *recorder = output->recorder;
    const struct writer *writer = recorder->sink.writer;
    uint64_t time = recorder->sink.now;
    recorder_flush(recorder);
    if (room_left(output))
        return;
    if (writer->held) {
        recorder_end_part(recorder, time, false);
        begin_part(output, time);
    } else if (room_below(policy_of(output)->most_bytes, writer->bytes)) {
        switch_file(output, time);
    } else {
        recorder->stopped_at = max_u64(time, output->start);
        notes_add(recorder->notes,
                  "the recording stopped after %.3f s, when its file reached --max-size",
                  seconds(output->start, time));
    }
}

static void reach_boundary(void *context, uint64_t next)
{
    struct recording_output *output = context;
    if (next > next_cut(output))
        cut_by_time(output, next);
    else
        cut_by_size(output);
    set_boundary(output);
}

int recording_output_begin(struct recording_output *output)
{
    struct recorder *recorder = output->recorder;
    const struct output_policy *policy = policy_of(output);
    output->start = source_clock(recorder->source);
    output->timer_due = policy->switch_ns ? output->start + policy->switch_ns : UINT64_MAX;
    begin_file(output, output->start);
    output->kept.most_bytes = policy->most_bytes ?: setup_ring_bytes(recorder->setup);
    TRY(policy->overwrites ? kept_parts_begin(&output->kept, recorder->sink.writer, output->start)
                           : 0);
    recorder->boundary = (struct boundary){.reach = reach_boundary, .context = output};
    set_boundary(output);
    return 0;
}

void recording_output_fini(struct recording_output *output)
{
    kept_parts_fini(&output->kept);
    file_series_fini(&output->series);
}

void recording_output_request(struct recording_output *output)
{
    if (!policy_of(output)->switches)
        return;
    output->requests[output->requests[0] != 0] = source_clock(output->recorder->source);
    output->recorder->boundary.time = min_u64(output->recorder->boundary.time, next_cut(output));
}

uint64_t recording_output_due(const struct recording_output *output)
{
    const struct recorder *recorder = output->recorder;
    if (recorder->boundary.time == UINT64_MAX)
        return UINT64_MAX;
    return max_u64(recorder->boundary.time + recorder->source->clock_offset, clock_now()) +
           CUT_POLL_NS;
}

void recording_output_end(struct recording_output *output, int cause)
{
    end_file(output, output->recorder->ended_at, cause);
}
