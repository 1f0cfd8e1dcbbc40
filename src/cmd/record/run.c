/* Runs a recording, and says what it has written in tally's words or in perf's. */
#include <inttypes.h>
#include <stdio.h>

#include "cmd/cli/cli.h"
#include "cmd/record/request.h"
#include "io/sink.h"
#include "model/profile/trust.h"

static void print_setup(const struct setup *setup)
{
    static const char *const methods[] = {"dwarf", "fp", "none", "lbr"};
    vec_each(event, &setup->events) {
        const struct perf_event_attr *attr = &event->attr.f;
        say("event %s: type %u, config %#llx, %s %llu, sample_type %#llx", event->name, attr->type,
            attr->config, attr->freq ? "frequency" : "period", attr->sample_period,
            attr->sample_type);
    }
    say("sampler %s, call graph %s, rings of %zu pages", sampler_name(setup->sampler_used),
        methods[setup->stacks], setup->pages);
    /* Scripts wait for this line. */
    say("%s record has started", cli_runs_as_perf() ? "perf" : "tally");
}

static void announce_file(const char *path, uint64_t samples)
{
    if (cli_runs_as_perf())
        say("[ perf record: Dump %s ]", path);
    else
        say("[ tally record: wrote %" PRIu64 " sample%s to %s ]", samples, plural(samples), path);
}

static void print_tallys_line(const struct recording *recording, const char *trust)
{
    const struct writer *writer = &recording->writer;
    const struct file_series *series = &recording->output.series;
    const char *path = buf_text(series->files ? &series->latest : &writer->path);
    uint64_t samples = series->files                         ? series->samples
                       : recording->setup->policy.overwrites ? writer->samples.count
                                                             : recording->recorder.sink.samples;
    char files[48] = "";
    if (series->files > 1)
        snprintf(files, sizeof files, "%" PRIu64 " files, the last ", series->files);
    say("[ tally record: %" PRIu64 " sample%s%s%s; wrote %.3f MB to %s%s ]", samples,
        plural(samples), *trust ? "; " : "", trust,
        (double)(series->files ? series->bytes : writer->bytes) / 1e6, files,
        streq(path, "-") ? "standard output" : path);
}

static int print_perfs_lines(const struct recording *recording, struct tally_error *err)
{
    const double mebibyte = 1 << 20;
    const struct writer *writer = &recording->writer;
    const struct record_sink *sink = &recording->recorder.sink;
    if (recording->recorder.stopped_at)
        say("[ perf record: perf size limit reached (%" PRIu64 " KB), stopping session ]",
            writer->bytes >> 10);
    say("[ perf record: Woken up %" PRIu64 " times to write data ]", writer->flushes);
    if (sink->lost)
        say("Warning:\nProcessed %" PRIu64 " samples and lost %" PRIu64 "!", sink->samples,
            sink->lost);
    GUARD(buf_fini) struct buf rest = {0};
    if (recording->output.series.files) {
        announce_file(buf_text(&recording->output.series.latest), writer->samples.count);
        buf_puts(&rest, ".<timestamp>");
    }
    if (!writer->is_pipe && !recording->setup->policy.switches)
        buf_printf(&rest, " (%" PRIu64 " samples)", writer->samples.count);
    if (writer->packed_bytes)
        buf_printf(&rest, ", compressed (original %.3f MB, ratio is %.3f)",
                   (double)writer->plain_bytes / mebibyte,
                   (double)writer->plain_bytes / (double)writer->packed_bytes);
    if (rest.failed)
        return error_oom(err);
    say("[ perf record: Captured and wrote %.3f MB %s%s ]", (double)writer->bytes / mebibyte,
        buf_text(&writer->path), buf_text(&rest));
    return 0;
}

static int print_summary(const struct recording *recording, struct tally_error *err)
{
    const struct record_sink *sink = &recording->recorder.sink;
    if (recording->notes.arena.failed)
        return error_oom(err);
    vec_each(line, &recording->notes.lines)
        say("tally: note: %s", *line);
    GUARD(buf_fini) struct buf trust = {0};
    trust_describe(sink->stacks, sink->lost, sink->throttled, &trust);
    if (trust.failed)
        return error_oom(err);
    if (recording->writer.failure)
        return 0;
    if (cli_runs_as_perf())
        return print_perfs_lines(recording, err);
    print_tallys_line(recording, buf_text(&trust));
    return 0;
}

static int record(struct recording *recording, struct record_request *request,
                  struct tally_error *err)
{
    struct setup *setup = &request->setup;
    setup->announce_file = setup->quiet ? NULL : announce_file;
    int rc = recording_start(recording, setup, &(struct spawn_options){{-1, -1, -1}}, err);
    if (rc)
        return rc == RECORDING_INTERRUPTED ? 0 : rc;
    if (request->verbose && !setup->quiet)
        print_setup(setup);
    rc = recording_complete(recording, err);
    int printed = setup->quiet ? 0 : print_summary(recording, rc ? NULL : err);
    if (rc || printed)
        recording->status = EXIT_TALLY_FAILED;
    return rc ?: printed;
}

/* perf dies of the signal that stopped it, and cargo-flamegraph takes any status for a failure. */
static void die_as_perf(const struct recording *recording)
{
    int number = recording->watch.signal ?: recording->status - 128;
    bool was_signalled = recording->watch.signal || !recording->watch.child_ended ||
                         WIFSIGNALED(recording->watch.wait_status);
    if (!was_signalled || (number != SIGINT && number != SIGTERM))
        return;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
}

static int check_only(struct setup *setup)
{
    struct tally_error err;
    GUARD(notes_fini) struct notes notes = {0};
    int rc = setup_plan(setup, &notes, &err) ?: recording_output_check(setup, NULL, &err);
    return rc < 0 ? cli_fail(&err, setup->selection.failed_text) : 0;
}

int record_run(struct record_request *request)
{
    if (request->dry_run)
        return check_only(&request->setup);
    struct tally_error err;
    struct recording recording;
    int rc = record(&recording, request, &err);
    int closed = recording_close(&recording, rc ? NULL : &err);
    if (rc || closed)
        cli_fail(&err, request->setup.selection.failed_text);
    else if (cli_runs_as_perf())
        die_as_perf(&recording);
    return recording.status;
}
