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
    uint64_t lost, throttled; /* at the last slice's end, since a loader never forgets these */
};

/* Copies the profile's samples, which came in that span, and drops the oldest if it is full. */
int window_add(struct sample_window *window, const struct profile *live, uint64_t span_ns);
/* Empties it, and passes over what the profile has lost so far. */
void window_reset(struct sample_window *window, const struct profile *live);
void window_fini(struct sample_window *window);
uint64_t window_span(const struct sample_window *window);
/*
 * Replaces `sum` by a profile of all its samples, which stays as it is while `live` grows. It
 * borrows only the strings.
 */
int window_sum(const struct sample_window *window, const struct profile *live, struct profile *sum);
