#include "cmd/record/session.h"

#include <inttypes.h>

#include "io/sink.h"
#include "model/profile/trust.h"
#include "sys/clock.h"
#include "target/launch/control.h"
#include "target/launch/watch.h"
#include "target/selection/describe.h"
#include "trace/recorder/recorder.h"

/* With the capture's passes and the round that records wait, a file is under a second behind. */
#define FLUSH_NS (400 * NS_PER_MS)
#define LIVE_FLUSH_NS (50 * NS_PER_MS)

struct recording {
    struct setup *setup;
    struct selection *selection;
    struct notes notes;
    size_t notes_written;
    struct signals signals;
    struct control control;
    struct writer writer;
    struct child child;
    struct counter_set set;
    struct capture capture;
    struct recorder recorder;
    struct watch watch;
    uint64_t start, end;
};

#define tell(r, ...) ((r)->setup->quiet ? (void)0 : say(__VA_ARGS__))

/* The sideband stays on: code that is mapped during a pause may be sampled after it. */
static bool switch_sampling(struct recording *r, const char *name, bool on)
{
    const struct plan *plan = &r->selection->plan;
    bool found = name && counter_set_switch(&r->set, name, on);
    for (size_t i = 0; !name && i < plan->series.len; i++)
        if (i != r->setup->sideband && !plan->series.items[i].hidden)
            counter_set_switch(&r->set, plan->series.items[i].name, on);
    if (!name)
        recorder_switch(&r->recorder, on, clock_now());
    return found || !name;
}

static bool handle_command(void *context, const char *command, const char *event)
{
    struct recording *r = context;
    bool on = streq(command, "enable");
    if (on || streq(command, "disable")) {
        if (!switch_sampling(r, event, on))
            notes_add(&r->notes, "--control: there is no event '%s' to %s", event, command);
        else
            tell(r, "%s%s %sd", event ? "Event " : "Events", event ? event : "", command);
    } else if (streq(command, "evlist")) {
        vec_each(known, &r->setup->events)
            tell(r, "%s", known->name);
    } else if (streq(command, "stop")) {
        watch_finish(&r->watch);
    } else {
        return streq(command, "ping") || streq(command, "snapshot");
    }
    return true;
}

/* Only mapping shows how large a ring can be, but an event's wake-ups and copies are set before. */
static int open_events(struct recording *r, struct tally_error *err)
{
    struct setup *setup = r->setup;
    size_t wanted = setup->pages;
    for (;;) {
        TRY(counter_set_open(&r->set, &r->selection->plan, r->child.pid, &r->notes, err));
        TRY(setup_describe(setup, &r->notes, err));
        TRY(capture_open(&r->capture, &r->set, setup->sideband, setup->pages, err));
        if (r->capture.pages == setup->pages)
            break;
        setup_fit_rings(setup, r->capture.pages);
        capture_fini(&r->capture);
        counter_set_close(&r->set);
    }
    size_t kb = setup->pages * ring_page_size() / 1024;
    if (setup->pages < wanted)
        notes_add(&r->notes,
                  "the locked-memory budget allows rings of only %zu KB; 'ulimit -l' raises it",
                  kb);
    if (setup->stack_lowered)
        notes_add(&r->notes,
                  "with rings of %zu KB, only %zu bytes of each stack are copied; raise -m or "
                  "'ulimit -l'",
                  kb, setup->stack_bytes);
    return 0;
}

static int open_all(struct recording *r, struct tally_error *err)
{
    struct setup *setup = r->setup;
    struct selection *selection = r->selection;
    struct plan *plan = &selection->plan;
    TRY(control_open(&r->control, r->setup->control, err));
    TRY(writer_open(&r->writer, r->setup->output ? r->setup->output : "perf.data", err));
    TRY(signals_init(&r->signals, err));
    if (selection->argv)
        TRY(spawn_prepare(&r->child, &r->signals, selection->argv, spawn_mode_for(&plan->target),
                          err));
    TRY(open_events(r, err));
    TRY(writer_begin(&r->writer, setup->events.items, setup->events.len, setup->compress,
                     setup->command_line, plan->events->tracefs, err));
    if (recorder_init(&r->recorder, setup, &r->capture, &r->writer, &r->notes) < 0)
        return error_oom(err);
    return capture_start(&r->capture, err);
}

static int start(struct recording *r, struct tally_error *err)
{
    const struct selection *selection = r->selection;
    const struct plan *plan = &selection->plan;
    counter_set_start(&r->set, !r->setup->delay_ms);
    if (r->setup->delay_ms)
        counter_set_switch(&r->set, plan->series.items[r->setup->sideband].name, true);
    r->start = clock_now();
    /* After the sideband has started, so that no mapping falls between the two. */
    recorder_add_existing(&r->recorder);
    recorder_switch(&r->recorder, !r->setup->delay_ms, r->start);
    if (selection->argv)
        TRY(spawn_release(&r->child, err));
    struct tally_error problem;
    if (writer_commit(&r->writer, &problem) < 0)
        notes_add(&r->notes, "%s", problem.message);
    if (r->setup->delay_ms == DELAY_UNTIL_ENABLED)
        tell(r, "Events disabled");
    return 0;
}

static void note_hidden_kernel(struct recording *r)
{
    const struct series *first = r->selection->plan.series.items;
    GUARD(arena_fini) struct arena scratch = {0};
    if (first->caveats & CAVEAT_USER_ONLY)
        notes_add(&r->notes, "time in the kernel is not visible: %s",
                  absence_text(&first->refused, &scratch));
}

/* What the samples cannot show, from the command's rusage. */
static void note_unseen_time(struct recording *r)
{
    const struct plan *plan = &r->selection->plan;
    double user = (double)timeval_ns(r->watch.usage.ru_utime);
    double kernel = (double)timeval_ns(r->watch.usage.ru_stime);
    double elapsed = (double)(r->end - r->start);
    const struct series *first = plan->series.items;
    bool followed = r->watch.child_ended && plan->target.from_exec && !r->recorder.unwatched;
    bool whole = followed && plan->target.inherit && elapsed > 50 * NS_PER_MS;
    const union perf_attr *attr = &r->setup->events.items->attr;
    /* Who samples page faults or a tracepoint has not asked where the time goes. */
    bool is_timing =
        event_is_clock(first->event) || (attr->f.freq && attr->f.type != PERF_TYPE_SOFTWARE);
    if (followed && is_timing && !r->recorder.samples && user + kernel <= 50 * NS_PER_MS)
        notes_add(&r->notes,
                  "%s used too little CPU time for a sample; give it more work, or raise -F",
                  describe_command(r->selection));
    if (whole && is_timing && !r->setup->wall && user + kernel < elapsed / 2)
        notes_add(&r->notes,
                  "%s spent %.0f%% of its time off the CPU, where no sample is taken; --wall shows "
                  "that too",
                  describe_command(r->selection), 100 - 100 * (user + kernel) / elapsed);
    /* Each new task's timer starts a whole period away. */
    double visible = user + (attr->f.exclude_kernel ? 0 : kernel);
    double sampled = (double)r->recorder.first_period;
    if (whole && event_is_clock(first->event) && !attr->f.exclude_user && !r->recorder.lost &&
        visible > 50 * NS_PER_MS && sampled < 0.7 * visible)
        notes_add(&r->notes,
                  "the samples stand for only %.0f%% of the CPU time, since a task that runs for "
                  "less than a period gets none; raise -F",
                  100 * sampled / visible);
    if (!whole)
        note_hidden_kernel(r);
    else if (first->caveats & CAVEAT_USER_ONLY && kernel >= (user + kernel) / 20)
        notes_add(&r->notes, "%.0f%% of the CPU time was in the kernel, and is not visible: %s",
                  100 * kernel / (user + kernel), absence_text(&first->refused, &r->notes.arena));
}

static void note_stackless(struct recording *r)
{
    static const char why[] =
        "a thread that was asleep when sampling began gives none until it sleeps again";
    const struct setup *setup = r->setup;
    if (!setup->wall || setup->stacks == STACKS_NONE || r->recorder.stackless_ns <= NS_PER_MS ||
        !series_opens(&r->selection->plan.series.items[setup->switches]))
        return;
    if (setup->lifeline)
        notes_add(&r->notes, "some time off the CPU has no stack: %s", why);
    else
        notes_add(&r->notes, "%.3f s off the CPU have no stack: %s",
                  (double)r->recorder.stackless_ns / NS_PER_SEC, why);
}

/* Those whose words stay the same, so that they can be given before the end. */
static void add_running_notes(struct recording *r)
{
    const struct recorder *recorder = &r->recorder;
    const struct setup *setup = r->setup;
    if (recorder->lost)
        notes_add(&r->notes, "records were lost: sample less often, or raise -m from %zu pages",
                  r->capture.pages);
    if (recorder->lost_sideband || (!r->capture.running && r->capture.damaged))
        notes_add(&r->notes,
                  "records of mappings and tasks were lost, so some code may have no name");
    if (recorder->throttled)
        notes_add(
            &r->notes,
            "the kernel throttled the sampling, and the samples that it skipped are not counted as "
            "lost; sample less often");
    if (setup->stacks == STACKS_BY_FRAME_POINTER)
        notes_add(&r->notes, "stacks by frame pointer cannot be checked, and miss callers in code "
                             "built without one");
    else if (recorder->stacks[STACK_CUT] > 10 &&
             recorder->stacks[STACK_CUT] > recorder->samples / 10)
        notes_add(&r->notes,
                  "a stack is cut where it is deeper than the %zu bytes copied (--call-graph "
                  "dwarf,SIZE), or "
                  "in code with neither an unwind table nor a frame pointer",
                  setup->stack_bytes);
}

static void add_closing_notes(struct recording *r)
{
    note_unseen_time(r);
    note_stackless(r);
    add_running_notes(r);
    if (r->capture.trimmed)
        notes_add(&r->notes,
                  "%" PRIu64
                  " stacks were shortened, since samples came faster than they could be unwound",
                  r->capture.trimmed);
}

static void write_notes(struct recording *r)
{
    while (r->notes_written < r->notes.lines.len) {
        const char *line = r->notes.lines.items[r->notes_written++];
        write_section(&r->writer, SECTION_NOTE, 0, line, strlen(line) + 1);
    }
}

/* Returns when the next is due. */
static uint64_t flush(struct recording *r)
{
    if (r->setup->lifeline) {
        note_hidden_kernel(r);
        note_stackless(r);
        add_running_notes(r);
        write_notes(r);
    }
    recorder_flush(&r->recorder);
    return clock_now() + (r->setup->lifeline ? LIVE_FLUSH_NS : FLUSH_NS);
}

static int wait_for_end(struct recording *r, struct tally_error *err)
{
    const struct selection *selection = r->selection;
    int lifeline = r->setup->lifeline ? r->setup->lifeline : -1;
    uint64_t flush_due = lifeline < 0 ? r->start + FLUSH_NS : r->start;
    uint64_t delay_due =
        r->setup->delay_ms > 0 ? r->start + (uint64_t)r->setup->delay_ms * NS_PER_MS : NEVER;
    bool given_up = false;
    while (!r->watch.done) {
        struct pollfd fds[WATCH_FDS + 3] = {[WATCH_FDS] = {r->capture.ready, POLLIN},
                                            {r->control.commands, POLLIN},
                                            {lifeline, POLLIN}};
        TRY(watch_sleep(&r->watch, fds, ARRAY_LEN(fds), min_u64(flush_due, delay_due), err));
        if (fds[WATCH_FDS + 1].revents)
            control_serve(&r->control, handle_command, r);
        if (fds[WATCH_FDS + 2].revents) {
            lifeline = -1;
            watch_finish(&r->watch);
        }
        watch_serve(&r->watch, fds);
        if (r->watch.done)
            break;
        recorder_work(&r->recorder);
        if (clock_now() >= delay_due) {
            switch_sampling(r, NULL, true);
            delay_due = NEVER;
        }
        if (clock_now() >= flush_due)
            flush_due = flush(r);
        /* With nowhere to put samples there is no point in taking them; the workload is left to
         * finish. */
        if (!given_up && (r->writer.failure || r->recorder.failure)) {
            given_up = true;
            counter_set_switch(&r->set, NULL, false);
            r->watch.done = !selection->argv;
        }
    }
    return 0;
}

static void finish(struct recording *r)
{
    struct recorder *recorder = &r->recorder;
    r->end = clock_now();
    counter_set_switch(&r->set, NULL, false);
    capture_stop(&r->capture);
    recorder_finish(recorder, r->end);
    add_closing_notes(r);
    write_notes(r);
    writer_flush(&r->writer);

    vec_each(line, &r->notes.lines)
        tell(r, "tally: note: %s", *line);
    GUARD(buf_fini) struct buf trust = {0};
    trust_describe(recorder->stacks, recorder->lost, recorder->throttled, &trust);
    if (!r->writer.failure)
        tell(r, "[ tally record: %" PRIu64 " sample%s%s%s; wrote %.3f MB to %s ]",
             recorder->samples, plural(recorder->samples), trust.len ? "; " : "", buf_text(&trust),
             (double)r->writer.bytes / 1e6,
             streq(buf_text(&r->writer.path), "-") ? "standard output" : buf_text(&r->writer.path));
}

static int record(struct recording *r, int *status, struct tally_error *err)
{
    TRY(open_all(r, err));
    int rc = start(r, err);
    if (r->child.exec_failed)
        *status = spawn_failure_status(rc);
    TRY(rc);
    r->watch = (struct watch){&r->signals, &r->selection->plan.target,
                              r->selection->argv ? &r->child : NULL, &r->notes};
    watch_begin(&r->watch);
    rc = wait_for_end(r, err);
    if (rc < 0 && r->setup->lifeline)
        watch_finish(&r->watch);
    watch_end(&r->watch);
    int workload = watch_status(&r->watch);
    finish(r);
    if (rc == 0 && r->recorder.failure)
        rc = error_set(err, -r->recorder.failure, "the recording ended early: %s",
                       strerror(-r->recorder.failure));
    rc = rc ? rc : counter_set_check(&r->set, err);
    *status = rc < 0 ? EXIT_TALLY_FAILED : workload;
    return rc;
}

int record_run(struct setup *setup, int *status, struct tally_error *err)
{
    struct recording r = {setup, &setup->selection, .signals.fd = -1, .writer.fd = -1,
                          .child.socket = -1};
    *status = EXIT_TALLY_FAILED;
    int rc = setup_plan(setup, &r.notes, err);
    pid_t janitor = rc == 0 && plan_defines_probes(&setup->selection.plan) ? spawn_janitor() : 0;
    if (rc == 0)
        rc = record(&r, status, err);
    int closed = writer_close(&r.writer, rc < 0 ? NULL : err);
    if (rc == 0 && closed < 0) {
        error_hint(err, "what was written until then can be read");
        *status = EXIT_TALLY_FAILED;
        rc = closed;
    }
    spawn_abandon(&r.child);
    recorder_fini(&r.recorder);
    capture_fini(&r.capture);
    counter_set_close(&r.set);
    spawn_dismiss(janitor);
    control_close(&r.control);
    signals_fini(&r.signals);
    notes_fini(&r.notes);
    return rc;
}
