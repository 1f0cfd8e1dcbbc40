/* The answer of `tally latency`. Each function returns 0 or -ENOMEM. */
#pragma once

#include "model/latency/latency.h"

/* Adds what the probes cost to the profile's notes. */
void latency_add_notes(struct latency *latency);
/* `rows` is how many causes each function shows. */
int latency_text(const struct latency *latency, unsigned rows, struct buf *out);
int latency_json(const struct latency *latency, struct buf *out);
