#include "cmd/top/top.h"

#include "cmd/top/sampler.h"
#include "cmd/top/text.h"
#include "cmd/top/window.h"
#include "io/sink.h"
#include "sys/clock.h"
#include "target/launch/spawn.h"
#include "views/browse/feed.h"

/* The browser's first figures come no later than this. */
#define FIRST_REFRESH_NS (500 * NS_PER_MS)

struct top {
    struct feed feed; /* first, so that the feed leads back here */
    const struct top_options *options;
    const struct selection *selection;
    struct signals signals;
    struct sampler sampler;
    struct loader *loader;
    struct profile live, shown;
    struct sample_window window;
    struct buf title;
    size_t notes_told;
    uint64_t slice_start, refresh_due, refreshes;
    bool in_browser;
    bool ended;   /* the samples have, or the refreshes */
    bool drained; /* the samples have, so the sampler's outcome is known */
    bool stale;   /* the window has changed since `shown` was made */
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
}

static int sum_up(struct top *top)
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
    return window_sum(&top->window, &top->live, &top->shown);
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
    loader_forget(top->loader);
    begin_slice(top, now, false);
    top->refreshes++;
    return 0;
}

static int serve(struct feed *feed, struct tally_error *err)
{
    struct top *top = (struct top *)feed;
    uint64_t most = top->options->refreshes;
    sampler_take_output(&top->sampler);
    if (!top->ended) {
        int more = loader_run(top->loader, err);
        TRY(more);
        uint64_t now = clock_now();
        if (feed->reset) {
            window_reset(&top->window, &top->live);
            loader_forget(top->loader);
            begin_slice(top, now, true);
        }
        if ((!more || now >= top->refresh_due) && refresh(top, now) < 0)
            return error_oom(err);
        top->drained = !more;
        top->ended = !more || (most && top->refreshes >= most);
    }
    feed->reset = false;
    feed->fds[0] = top->ended ? -1 : top->sampler.samples;
    feed->fds[1] = top->sampler.output;
    feed->due = top->ended ? UINT64_MAX : top->refresh_due;
    feed->done = top->ended && !feed->paused;
    if (!top->stale || feed->paused)
        return 0;
    return sum_up(top) < 0 ? error_oom(err) : 1;
}

static void tell_notes(struct top *top)
{
    while (top->notes_told < top->live.notes.lines.len)
        say("tally: note: %s", top->live.notes.lines.items[top->notes_told++]);
}

static int print(struct top *top, struct tally_error *err)
{
    GUARD(buf_fini) struct buf out = {0};
    if (top_text(&top->shown, top->feed.status, top->options, &out) < 0 || out.failed)
        return error_oom(err);
    tell_notes(top);
    int rc = buf_write(&out, STDOUT_FILENO);
    /* The reader has had enough, as `head` does. */
    if (rc == -EPIPE)
        top->feed.signal = SIGPIPE;
    else if (rc < 0)
        return error_stdout(err, -rc);
    return 0;
}

/* A recorder that could not start has sent no sample, and has an error to show instead. */
static bool has_figures(const struct top *top)
{
    return !top->drained || !sampler_has_failed(&top->sampler) || top->shown.stacks.weights.len;
}

static int run_batch(struct top *top, struct tally_error *err)
{
    struct feed *feed = &top->feed;
    while (!feed->done && !feed->signal) {
        int changed = feed_wait(feed, -1, NULL) ? serve(feed, err) : 0;
        TRY(changed);
        if (changed && has_figures(top))
            TRY(print(top, err));
    }
    return 0;
}

static int watch(struct top *top, struct tally_error *err)
{
    const struct top_options *options = top->options;
    options->replay->input = "the samples";
    options->replay->pipe_fd = top->sampler.samples;
    TRY(loader_open(&top->loader, &top->live, options->replay, options->keep, err));
    begin_slice(top, clock_now(), true);
    top->feed = (struct feed){serve, &top->signals, options->entries, .fds = {-1, -1}};
    if (sum_up(top) < 0)
        return error_oom(err);
    if (!top->in_browser)
        return run_batch(top, err);
    return browse_feed(&top->shown, &options->browse, &top->feed, err);
}

/* The recorder's last notes come after it has been told to stop. */
static int read_rest(struct top *top, struct tally_error *err)
{
    sampler_stop(&top->sampler);
    int more;
    while ((more = loader_run(top->loader, err)) > 0) {
        loader_forget(top->loader);
        sampler_wait(&top->sampler);
    }
    return more;
}

int top_run(struct setup *setup, const struct top_options *options, int *status,
            struct tally_error *err)
{
    struct top top = {.options = options,
                      .selection = &setup->selection,
                      .window.most = options->window,
                      .in_browser = !options->batch && browse_possible()};
    *status = EXIT_TALLY_FAILED;
    TRY(signals_init(&top.signals, err));
    int rc = sampler_start(&top.sampler, setup, &top.signals, top.in_browser, err);
    if (rc == 0)
        rc = watch(&top, err);
    if (rc == 0)
        rc = read_rest(&top, err);
    /* The browser's screen goes with it, so what ended by itself leaves a table. */
    bool show_last = rc == 0 && top.in_browser && top.feed.done && has_figures(&top);
    /* The recorder's error is the cause of any that reading from it gave. */
    int recorded = sampler_finish(&top.sampler, setup, status, err);
    if (show_last)
        rc = print(&top, err);
    if (recorded == 0)
        tell_notes(&top);
    if (recorded == 0 && (rc < 0 || top.feed.signal))
        *status = rc < 0 ? EXIT_TALLY_FAILED : 128 + top.feed.signal;
    loader_free(top.loader);
    window_fini(&top.window);
    profile_fini(&top.shown);
    profile_fini(&top.live);
    buf_fini(&top.title);
    signals_fini(&top.signals);
    return recorded < 0 ? recorded : rc;
}
