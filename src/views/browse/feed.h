/* Browsing a profile that changes while it is shown. */
#pragma once

#include "target/launch/signals.h"
#include "views/browse/browse.h"

enum {
    FEED_FDS = 3
};

struct feed {
    /*
     * Called when a descriptor is ready or at `due`. Returns 1 if it changed the profile, which
     * nothing else may do. The profile's locations must keep their indices.
     */
    int (*serve)(struct feed *feed, struct tally_error *err);
    const struct signals *signals; /* NULL if serve() reads them, and sets `signal` itself */
    size_t max_functions;          /* to list; 0 for all */

    /* The feed keeps these up to date. */
    int fds[FEED_FDS]; /* -1 if unused */
    uint64_t due;      /* UINT64_MAX for never */
    const char *status;
    const struct profile *offsets; /* the same samples with KEEP_OFFSETS; NULL for a file */
    struct loader *loader;         /* that reads them */
    bool done;                     /* closes the browser */

    /* The browser sets these. */
    bool paused; /* the profile must stay as it is */
    bool reset;  /* asks the feed to drop its samples; the feed clears it */
    int signal;  /* closes the browser, unless it is 0 */
};

/*
 * Returns true when the feed needs serving. A signal, a change of the terminal's size, or input on
 * `keys` (which may be -1) also ends the sleep.
 */
bool feed_wait(struct feed *feed, int keys, bool *hung_up);

int browse_feed(const struct profile *profile, const struct browse_options *options,
                struct feed *feed, struct tally_error *err);
