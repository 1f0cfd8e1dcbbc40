/* The metrics of one scrape, each computed over its collector's window. */
#pragma once

#include "cmd/serve/collector.h"

struct metric_sample {
    const char *labels;
    const char *remark; /* further labels: why it is absent, or its caveats; NULL if none */
    bool absent;
    double value; /* in the base unit */
};

/* Set `context`, zero the rest. */
struct metric_samples {
    const struct collector_context *context;
    struct arena arena;
    VEC(struct metric_sample) all;
};

int metric_samples_add(struct metric_samples *samples, const struct collector *collector);
void metric_samples_fini(struct metric_samples *samples);
