/*
 * The samples of the latest few refreshes. Older ones are dropped whole, not faded, so that every
 * figure is an exact count over a known span, and memory does not grow with time.
 */
#pragma once

#include "model/profile/profile.h"

/* Set `most`, and zero the rest. */
struct sample_window {
    size_t most;
    VEC(struct window_slice) slices; /* the oldest first */
    uint64_t lost, throttled;        /* the loader's running totals at the end of the last slice */
};

/* Adds the profile's samples as a slice of that duration. A full window drops its oldest. */
int window_add(struct sample_window *window, const struct profile *live, uint64_t span_ns);
/* Empties the window, and ignores what the profile has lost so far. */
void window_reset(struct sample_window *window, const struct profile *live);
void window_fini(struct sample_window *window);
uint64_t window_span(const struct sample_window *window);
/*
 * Replaces `sum` by a profile of all the window's samples. It borrows only strings from `live`, so
 * it stays unchanged while `live` grows.
 */
int window_sum(const struct sample_window *window, const struct profile *live, struct profile *sum);
