#include "cmd/top/top.h"

#include "cmd/top/held_output.h"
#include "cmd/top/text.h"
#include "cmd/top/window.h"
#include "io/sink.h"
#include "model/profile/offsets.h"
#include "sys/clock.h"
#include "trace/recorder/session.h"
#include "views/browse/feed.h"

/* The browser's first figures come no later than this. */
#define FIRST_REFRESH_NS (500 * NS_PER_MS)

struct top {
    struct feed feed; /* first, so that serve() can cast it */
    const struct top_options *options;
    const struct selection *selection;
    struct held_output output;
    struct record_stream stream; /* from the recording to the loader */
    struct recording recording;
    struct loader *loader;
    struct profile live, shown;
    struct profile offsets; /* in the browser: `shown`, before its instructions were merged */
    struct sample_window window;
    struct buf title;
    size_t notes_printed;
    uint64_t slice_start, refresh_due, refreshes;
    bool in_browser;
    bool finished; /* recording_finish() has run, so the stream is complete */
    bool ended;    /* there are no more samples or refreshes to show */
    bool stale;    /* the window has changed since `shown` was made */
};

static void add_target(const struct selection *selection, struct buf *out)
{
    const pid_vec *ids = selection->pids.len ? &selection->pids : &selection->tids;
    GUARD(buf_fini) struct buf cgroups = {0};
    vec_each(option, &selection->event_options)
        if (option->kind == EVENT_CGROUPS)
            buf_join(&cgroups, ",", option->text);
    if (ids->len) {
        buf_puts(out, !selection->pids.len ? "thread" : ids->len > 1 ? "processe" : "process");
        buf_puts(out, plural(ids->len));
        vec_each(id, ids)
            buf_printf(out, "%c%d", id == ids->items ? ' ' : ',', *id);
        buf_puts(out, selection->tree ? " and descendants" : "");
    } else if (selection->user) {
        buf_printf(out, "user %s", selection->user);
    } else if (cgroups.len) {
        buf_printf(out, "cgroup %s%s", buf_text(&cgroups), selection->cpu_list ? " on " : "");
    } else if (!selection->cpu_list && (selection->all_cpus || !selection->argv)) {
        buf_puts(out, "every CPU");
    } else if (!selection->cpu_list) {
        for (char *const *word = selection->argv; *word; word++)
            buf_printf(out, "%s%s", word == selection->argv ? "" : " ", *word);
    }
    if (selection->cpu_list && !ids->len)
        buf_printf(out, "CPU %s", selection->cpu_list);
    out->failed |= cgroups.failed;
}

/* The browser lists functions, and keeps their instructions for the page of code. */
static int sum_for_browser(struct top *top)
{
    uint32_t *whole;
    int rc = profile_whole_functions(&top->live, &whole);
    rc = rc ?: window_sum(&top->window, &top->live, &top->offsets);
    rc = rc ?: window_sum(&top->window, &top->live, &top->shown);
    rc = rc ?: profile_replace_locations(&top->shown, whole);
    free(whole);
    return rc;
}

static int rebuild_shown(struct top *top)
{
    buf_clear(&top->title);
    if (top->window.slices.len)
        buf_printf(&top->title, "The last %.1f s of ",
                   (double)window_span(&top->window) / NS_PER_SEC);
    else
        buf_puts(&top->title, "Waiting for samples of ");
    add_target(top->selection, &top->title);
    top->feed.status = buf_text(&top->title);
    top->stale = false;
    if (top->title.failed)
        return -ENOMEM;
    return top->in_browser ? sum_for_browser(top)
                           : window_sum(&top->window, &top->live, &top->shown);
}

static void begin_slice(struct top *top, uint64_t now, bool is_first)
{
    uint64_t delay = top->options->delay_ns;
    top->slice_start = now;
    top->refresh_due =
        now + (is_first && top->in_browser ? min_u64(delay, FIRST_REFRESH_NS) : delay);
    top->stale = true;
}

static int refresh(struct top *top, uint64_t now)
{
    TRY(window_add(&top->window, &top->live, now - top->slice_start));
    loader_drop_samples(top->loader);
    begin_slice(top, now, false);
    top->refreshes++;
    return 0;
}

static int finish_recording(struct top *top, struct tally_error *err)
{
    top->finished = true;
    return recording_finish(&top->recording, err);
}

/* Takes these before the recording can forward them, so that the command gets one SIGTERM only. */
static void take_stop_signals(struct top *top)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    array_each(number, numbers)
        sigaddset(&set, *number);
    for (int number; (number = sigtimedwait(&set, NULL, &(struct timespec){0})) > 0;)
        top->feed.signal = top->feed.signal ?: number;
}

/* Lets the recorder work, without sleeping, and takes any signal. */
static int step_recording(struct top *top, struct tally_error *err)
{
    struct recording *recording = &top->recording;
    held_output_read(&top->output);
    if (top->finished) {
        signals_drain(&recording->signals, &top->feed.signal);
        return 0;
    }
    take_stop_signals(top);
    /* While the loader is behind, samples wait in the source's queue, which is bounded. */
    if (!recording_is_over(recording) && !top->stream.bytes.len)
        TRY(recording_step(recording, 0, err));
    top->feed.signal = top->feed.signal ?: recording->watch.signal;
    return recording_is_over(recording) ? finish_recording(top, err) : 0;
}

static void schedule_wakeup(struct top *top, uint64_t due)
{
    struct feed *feed = &top->feed;
    uint64_t step_due = recording_poll_fds(&top->recording, feed->fds);
    feed->fds[1] = top->finished ? -1 : feed->fds[1];
    feed->fds[2] = top->output.fd;
    feed->due = min_u64(due, top->finished ? NEVER : step_due);
}

static int discard_samples(struct top *top, struct tally_error *err)
{
    int more = loader_run(top->loader, err);
    loader_drop_samples(top->loader);
    return more;
}

static int serve(struct feed *feed, struct tally_error *err)
{
    struct top *top = (struct top *)feed;
    uint64_t most = top->options->refreshes;
    TRY(step_recording(top, err));
    if (feed->signal)
        return 0;
    if (top->ended) {
        TRY(top->stream.bytes.len ? discard_samples(top, err) : 0);
    } else {
        int more = loader_run(top->loader, err);
        TRY(more);
        uint64_t now = clock_now();
        if (feed->reset) {
            window_reset(&top->window, &top->live);
            loader_drop_samples(top->loader);
            begin_slice(top, now, true);
        }
        if ((!more || now >= top->refresh_due) && refresh(top, now) < 0)
            return error_oom(err);
        top->ended = !more || (most && top->refreshes >= most);
    }
    feed->reset = false;
    bool is_behind = top->stream.bytes.len || (top->finished && !top->ended);
    schedule_wakeup(top, is_behind ? 0 : top->ended ? NEVER : top->refresh_due);
    feed->done = top->ended && !feed->paused;
    if (!top->stale || feed->paused)
        return 0;
    return rebuild_shown(top) < 0 ? error_oom(err) : 1;
}

static void print_notes(struct top *top)
{
    while (top->notes_printed < top->live.notes.lines.len)
        say("tally: note: %s", top->live.notes.lines.items[top->notes_printed++]);
}

static int print(struct top *top, struct tally_error *err)
{
    GUARD(buf_fini) struct buf out = {0};
    if (top_text(&top->shown, top->feed.status, top->options, &out) < 0 || out.failed)
        return error_oom(err);
    print_notes(top);
    int rc = buf_write(&out, STDOUT_FILENO);
    /* The reader has closed the pipe, as `head` does. */
    if (rc == -EPIPE)
        top->feed.signal = SIGPIPE;
    else if (rc < 0)
        return error_stdout(err, -rc);
    return 0;
}

static int run_batch(struct top *top, struct tally_error *err)
{
    struct feed *feed = &top->feed;
    while (!feed->done && !feed->signal) {
        int changed = feed_wait(feed, -1, NULL) ? serve(feed, err) : 0;
        TRY(changed);
        if (changed)
            TRY(print(top, err));
    }
    return 0;
}

static int watch(struct top *top, struct tally_error *err)
{
    const struct top_options *options = top->options;
    options->replay->input = "the samples";
    options->replay->live = &top->stream;
    unsigned keep = options->keep | (top->in_browser ? KEEP_OFFSETS : 0);
    TRY(loader_open(&top->loader, &top->live, options->replay, keep, err));
    begin_slice(top, clock_now(), true);
    top->feed = (struct feed){serve,
                              NULL,
                              options->entries,
                              .fds = {-1, -1, -1},
                              .offsets = &top->offsets,
                              .loader = top->loader};
    if (rebuild_shown(top) < 0)
        return error_oom(err);
    if (!top->in_browser)
        return run_batch(top, err);
    return browse_feed(&top->shown, &options->browse, &top->feed, err);
}

/* Ends the command and the recording. Until the command has ended, its output must be read. */
static int stop_recording(struct top *top, bool can_load, struct tally_error *err)
{
    if (!top->finished && !recording_is_over(&top->recording))
        recording_stop(&top->recording);
    while (!top->finished) {
        if (can_load)
            TRY(discard_samples(top, err));
        else
            buf_clear(&top->stream.bytes);
        TRY(step_recording(top, err));
        schedule_wakeup(top, top->stream.bytes.len ? 0 : NEVER);
        if (!top->finished)
            feed_wait(&top->feed, -1, NULL);
    }
    /* The closing notes are at the end of the stream. */
    int more = can_load;
    while (more > 0)
        more = discard_samples(top, err);
    return more;
}

static int run(struct top *top, struct setup *setup, struct tally_error *err)
{
    setup->live = &top->stream;
    setup->quiet = true;
    int rc = recording_start(&top->recording, setup, &top->output.spawn, err);
    if (rc)
        return rc == RECORDING_INTERRUPTED ? 0 : rc;
    held_output_close_child_fds(&top->output);
    rc = watch(top, err);
    int signal = top->feed.signal;
    rc = rc ?: stop_recording(top, true, err);
    if (rc < 0)
        stop_recording(top, false, NULL);
    if (!top->finished)
        finish_recording(top, NULL);
    if (rc < 0 || signal)
        top->recording.status = rc < 0 ? EXIT_TALLY_FAILED : 128 + signal;
    return rc;
}

int top_run(struct setup *setup, const struct top_options *options, int *status,
            struct tally_error *err)
{
    struct top top = {.options = options,
                      .selection = &setup->selection,
                      .window.most = options->window,
                      .in_browser = !options->batch && browse_possible()};
    *status = EXIT_TALLY_FAILED;
    int rc = held_output_open(&top.output, top.in_browser, err);
    if (rc == 0) {
        rc = run(&top, setup, err);
        int closed = recording_close(&top.recording, rc ? NULL : err);
        rc = rc ?: closed;
        *status = top.recording.status;
    }
    int shown = held_output_release(&top.output, rc ? NULL : err);
    /* The browser's screen vanishes with it, so a run that ended by itself leaves a table. */
    if (rc == 0 && shown == 0 && top.in_browser && top.feed.done)
        shown = print(&top, err);
    if (rc == 0)
        print_notes(&top);
    if (shown < 0)
        *status = EXIT_TALLY_FAILED;
    loader_free(top.loader);
    window_fini(&top.window);
    profile_fini(&top.shown);
    profile_fini(&top.offsets);
    profile_fini(&top.live);
    buf_fini(&top.title);
    buf_fini(&top.stream.bytes);
    return rc ?: shown;
}
