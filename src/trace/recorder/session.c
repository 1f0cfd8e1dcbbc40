#include "trace/recorder/session.h"

#include "io/sink.h"
#include "sys/clock.h"
#include "target/selection/describe.h"
#include "trace/recorder/advice.h"
#include "trace/sources/alloc/alloc.h"
#include "trace/sources/pause/pause.h"

/* With the delays of draining and ordering, this keeps a file less than a second behind. */
#define FLUSH_NS (400 * NS_PER_MS)
#define LIVE_FLUSH_NS (50 * NS_PER_MS)

#define say_unless_quiet(r, ...) ((r)->setup->quiet ? (void)0 : say(__VA_ARGS__))

static bool handle_command(void *context, const char *command, const char *event)
{
    struct recording *r = context;
    bool on = streq(command, "enable");
    if (on || streq(command, "disable")) {
        if (!recorder_enable(&r->recorder, event, on))
            notes_add(&r->notes, "--control: there is no event '%s' to %s", event, command);
        else
            say_unless_quiet(r, "%s%s %sd", event ? "Event " : "Events", event ? event : "",
                             command);
    } else if (streq(command, "evlist")) {
        vec_each(known, &r->setup->events)
            say_unless_quiet(r, "%s", known->name);
    } else if (streq(command, "stop")) {
        recording_stop(r);
    } else {
        return streq(command, "ping") || streq(command, "snapshot");
    }
    return true;
}

static void add_switch_advice(void *recording)
{
    advice_add_at_switch(recording);
}

static int open_all(struct recording *r, const struct spawn_options *spawn, struct tally_error *err)
{
    struct setup *setup = r->setup;
    struct selection *selection = &setup->selection;
    TRY(setup->alloc ? alloc_check_setup(setup, err) : 0);
    TRY(setup_plan(setup, &r->notes, err));
    vec_each(remark, &selection->remarks)
        notes_add(&r->notes, "%s", *remark);
    r->probe_cleaner = plan_defines_probes(&selection->plan) ? spawn_probe_cleaner() : 0;
    TRY(control_open(&r->control, setup->control, err));
    if (setup->live)
        writer_open_stream(&r->writer, setup->live);
    else if (setup->output_fd)
        TRY(writer_open_fd(&r->writer, setup->output_fd, setup->output, err));
    else
        TRY(writer_open(&r->writer, setup->output ? setup->output : "perf.data", err));
    TRY(recording_output_check(setup, &r->writer, err));
    /* Until here a signal ends tally at once, also while it waits for a FIFO, and leaves no file.
     */
    TRY(signals_init(&r->signals, err));
    if (setup->catches_request)
        signals_catch_request(&r->signals);
    TRY(writer_create(&r->writer, err));
    TRY(setup->alloc ? alloc_source_open(&r->source, setup, &r->notes, err) : 0);
    const struct target *target = &selection->plan.target;
    bool needs_pid = setup->feeder && target->kind == TARGET_COMMAND;
    if (selection->argv)
        TRY(spawn_prepare_with(&r->child, &r->signals, selection->argv,
                               needs_pid ? SPAWN_HELD : spawn_mode_for(target), spawn, err));
    if (!r->source)
        TRY(sample_source_open(&r->source, setup, r->child.pid, &r->notes, err));
    TRY(writer_begin(&r->writer, setup->events.items, setup->events.len, (int)setup->compression,
                     setup->command_line, selection->events.tracefs, err));
    r->output = (struct recording_output){&r->recorder, add_switch_advice, r};
    int rc = recorder_init(&r->recorder, setup, r->source, &r->writer, &r->notes)
                 ?: recording_output_begin(&r->output);
    return rc < 0 ? error_shortage(err, -rc) : 0;
}

static void read_attached_time(struct recording *r)
{
    error_keep_shortage(&r->recorder.failure,
                        attached_time_read(&r->attached, &r->setup->selection.plan.target));
}

static int start_sampling(struct recording *r, struct tally_error *err)
{
    r->start = clock_now();
    recorder_start(&r->recorder, !r->setup->delay_ms);
    read_attached_time(r);
    return r->recorder.failure ? error_shortage(err, r->recorder.failure) : 0;
}

static bool is_interrupted(struct recording *r)
{
    int number = 0;
    if (r->signals.fd >= 0)
        signals_drain(&r->signals, &number);
    if (number)
        r->status = 128 + number;
    return number;
}

int recording_start(struct recording *recording, struct setup *setup,
                    const struct spawn_options *spawn, struct tally_error *err)
{
    struct recording *r = recording;
    const struct selection *selection = &setup->selection;
    *r = (struct recording){setup, .signals.fd = -1, .writer.fd = -1, .child.socket = -1,
                            .status = EXIT_TALLY_FAILED};
    int rc = open_all(r, spawn, err) ?: start_sampling(r, err);
    /* A failure may be only the signal's effect, as when it has ended the target too. */
    if (is_interrupted(r))
        return RECORDING_INTERRUPTED;
    TRY(rc);
    rc = selection->argv ? spawn_release(&r->child, err) : 0;
    if (r->child.exec_failed)
        r->status = spawn_failure_status(rc);
    TRY(rc);
    wall_set_command(&r->recorder.wall, selection->argv ? r->child.pid : 0);
    struct tally_error problem;
    if (writer_commit(&r->writer, &problem) < 0)
        notes_add(&r->notes, "%s", problem.message);
    if (setup->delay_ms == DELAY_UNTIL_ENABLED)
        say_unless_quiet(r, "Events disabled");
    r->flush_due = r->start + (setup->live ? 0 : FLUSH_NS);
    r->enable_due = setup->delay_ms > 0 ? r->start + (uint64_t)setup->delay_ms * NS_PER_MS : NEVER;
    r->watch = (struct watch){&r->signals, &selection->plan.target,
                              selection->argv ? &r->child : NULL, &r->notes};
    watch_begin(&r->watch);
    return 0;
}

static void flush(struct recording *r)
{
    if (r->setup->live)
        advice_add_running(r);
    recording_output_notes(&r->output);
    read_attached_time(r);
    recorder_flush(&r->recorder);
    r->flush_due = clock_now() + (r->setup->live ? LIVE_FLUSH_NS : FLUSH_NS);
}

int recording_step(struct recording *recording, uint64_t until, struct tally_error *err)
{
    struct recording *r = recording;
    /* By now the command runs, and a live view has set its handlers. */
    if (!r->has_stepped && r->setup->sampler_used == SAMPLER_PAUSE)
        pause_source_begin(r->source, r->child.pid);
    r->has_stepped = true;
    struct pollfd fds[WATCH_FDS + 2] = {[WATCH_FDS] = {r->source->queue.ready, POLLIN},
                                        {r->control.commands, POLLIN}};
    uint64_t due = min_u64(until, recording_due(r));
    int rc = watch_sleep(&r->watch, fds, ARRAY_LEN(fds), due, err);
    r->wait_failure = r->wait_failure ?: -rc;
    TRY(rc);
    if (fds[WATCH_FDS + 1].revents)
        control_serve(&r->control, handle_command, r);
    if (fds[0].revents) /* a signal */
        error_keep_shortage(&r->recorder.failure, wall_read_command(&r->recorder.wall));
    watch_serve(&r->watch, fds);
    if (r->watch.requested)
        recording_output_request(&r->output);
    r->watch.requested = false;
    if (r->watch.done)
        return 0;
    recorder_step(&r->recorder);
    if (clock_now() >= r->enable_due) {
        recorder_enable(&r->recorder, NULL, true);
        r->enable_due = NEVER;
    }
    if (clock_now() >= r->flush_due)
        flush(r);
    /* After a failure no more samples are taken. The command may finish, except under a live view,
     * which would show it as idle. */
    if (r->writer.failure || r->recorder.failure || r->recorder.stopped_at) {
        r->source->ops->stop(r->source);
        if (r->setup->live || !r->watch.child || r->recorder.stopped_at)
            recording_stop(r);
    }
    return 0;
}

void recording_stop(struct recording *recording)
{
    if (!recording->watch.sent_sigterm)
        watch_finish(&recording->watch);
}

static int check_sampling(const struct recording *r, struct tally_error *err)
{
    int code = r->recorder.failure ?: r->notes.arena.failed ? ENOMEM : 0;
    if (code)
        return error_set_hint(err, code, code == EMFILE ? "raise the limit with 'ulimit -n'" : "",
                              "the recording ended early: %s", strerror(code));
    return r->source->ops->check(r->source, err);
}

/* Nobody asked for the command to end just then, so a script must not take it for finished. */
static int status_at_size_limit(struct recording *r, int status)
{
    notes_add(&r->notes, "%s was sent SIGTERM at --max-size%s",
              describe_command(&r->setup->selection),
              r->setup->alloc ? "" : "; with --overwrite it would run on");
    return r->watch.child_ended ? exit_status_of(r->watch.wait_status) : status;
}

int recording_finish(struct recording *recording, struct tally_error *err)
{
    struct recording *r = recording;
    watch_end(&r->watch);
    int status = watch_status(&r->watch);
    if (r->recorder.stopped_at && r->watch.sent_sigterm)
        status = status_at_size_limit(r, status);
    r->end = clock_now();
    read_attached_time(r);
    recorder_finish(&r->recorder);
    advice_add_closing(r);
    int rc = check_sampling(r, err);
    recording_output_end(&r->output, r->wait_failure ?: -rc);
    rc = rc ?: check_sampling(r, err);
    if (r->setup->live)
        r->setup->live->ended = true;
    TRY(rc);
    r->status = status;
    return 0;
}

int recording_complete(struct recording *recording, struct tally_error *err)
{
    int rc = 0;
    while (rc == 0 && !recording_is_over(recording))
        rc = recording_step(recording, NEVER, err);
    int finished = recording_finish(recording, rc ? NULL : err);
    if (rc)
        recording->status = EXIT_TALLY_FAILED;
    return rc ?: finished;
}

int recording_run(struct recording *recording, struct setup *setup, struct tally_error *err)
{
    return recording_start(recording, setup, &(struct spawn_options){{-1, -1, -1}}, err)
               ?: recording_complete(recording, err);
}

int recording_close(struct recording *recording, struct tally_error *err)
{
    struct recording *r = recording;
    int rc = writer_close(&r->writer, err);
    if (rc < 0) {
        if (rc != -EPIPE)
            error_hint(err, "sampling stopped there; what was written until then can be read");
        r->status = EXIT_TALLY_FAILED;
    }
    spawn_abandon(&r->child);
    recording_output_fini(&r->output);
    recorder_fini(&r->recorder);
    attached_time_fini(&r->attached);
    if (r->source)
        r->source->ops->close(r->source);
    spawn_stop_probe_cleaner(r->probe_cleaner);
    control_close(&r->control);
    signals_fini(&r->signals);
    notes_fini(&r->notes);
    return rc;
}
