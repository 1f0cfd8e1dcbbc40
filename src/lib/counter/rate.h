/* How often an event is sampled, within what the kernel will do. */
#pragma once

#include "lib/counter/notes.h"

enum {
    DEFAULT_FREQUENCY = 999 /* avoids lockstep with timers that tick at round rates */
};

/* One of the two is 0. With both 0 the frequency is the default. */
struct rate {
    uint64_t period, frequency;
    int shortage; /* an errno from rate_clamp(), which then could not read the kernel's limit */
};

uint64_t rate_highest_frequency(const struct resolved_event *event);
/* The nearest rate that the kernel supports. It adds a note if that differs. */
struct rate rate_clamp(struct rate rate, const struct resolved_event *event, struct notes *notes);
void rate_apply(struct rate rate, struct perf_event_attr *attr);
