/* The browser's main loop: draw, sleep, and handle keys, signals and new samples. */
#include "views/browse/state.h"

bool browse_possible(void)
{
    /* A job in the background would be stopped as soon as it took the terminal. */
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           (foreground <= 0 || foreground == getpgrp()) && terminal_is_capable();
}

/* Whether memory ran out in a step that has no result to report it in, such as drawing. */
static bool browser_has_failed(const struct browser *b)
{
    return b->tree.failed || b->terminal.failed || b->query.failed || b->last_query.failed;
}

/* Each key acts on the layout that the previous key left, but only the last screen is sent. */
static int take_keys(struct browser *b)
{
    for (int key;
         !b->quitting && !browser_has_failed(b) && (key = wgetch(b->terminal.keys)) != ERR;) {
        TRY(browser_press(b, key));
        browser_draw(b);
    }
    return 0;
}

static int serve_feed(struct browser *b, struct tally_error *err)
{
    int changed = b->feed->serve(b->feed, err);
    if (changed <= 0)
        return changed;
    if (browser_build(b) < 0 || (b->page == PAGE_CODE && code_page_build(b) < 0))
        return error_oom(err);
    browser_draw(b);
    return 0;
}

static int run_loop(struct browser *b, struct tally_error *err)
{
    struct feed *feed = b->feed;
    browser_draw(b);
    while (!b->quitting && !feed->done && !feed->signal) {
        if (browser_has_failed(b))
            return error_oom(err);
        wrefresh(stdscr);
        /* The terminal may hang up without a SIGHUP that ends this process. */
        bool ready = feed_wait(feed, STDIN_FILENO, &b->quitting);
        if (take_keys(b) < 0)
            return error_oom(err);
        if (ready)
            TRY(serve_feed(b, err));
    }
    return browser_has_failed(b) ? error_oom(err) : 0;
}

int browse_feed(const struct profile *profile, const struct browse_options *options,
                struct feed *feed, struct tally_error *err)
{
    GUARD(browser_fini)
    struct browser b = {profile, *options, feed,
                        .levels = {{.location = NO_LOCATION, .selected = NO_LOCATION}}};
    if (browser_build(&b) < 0)
        return error_oom(err);
    int rc = terminal_open(&b.terminal, err);
    if (rc == 0)
        rc = run_loop(&b, err);
    terminal_close(&b.terminal);
    return rc;
}

int browse_profile(const struct profile *profile, const struct browse_options *options,
                   struct tally_error *err)
{
    struct signals signals;
    struct feed feed = {.signals = &signals, .fds = {-1, -1}, .due = UINT64_MAX};
    int rc = signals_init(&signals, err);
    if (rc == 0)
        rc = browse_feed(profile, options, &feed, err);
    signals_fini(&signals);
    signals_restore(&signals);
    /* The terminal is restored, so the signal can have its default effect. */
    if (feed.signal)
        raise(feed.signal);
    return rc;
}
