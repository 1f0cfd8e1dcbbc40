/* Puts what the pause sampler finds in the queue, as the kernel's records. Only its thread uses it.
 */
#pragma once

#include "trace/perfdata/sideband.h"
#include "trace/sources/source.h"

/* A zeroed struct needs only output_init(). */
struct pause_output {
    struct sample_source *source;
    struct perf_event_attr attr;
    struct record_origin on_cpu, off_cpu, sideband;
    struct batch_builder builder; /* its batch is NULL between batches */
    uint64_t batch_since;
    struct buf record;
};

/* `clock` is the plan's member whose samples these are. */
void output_init(struct pause_output *output, struct sample_source *source,
                 const struct setup *setup, const struct member *clock);
void output_fini(struct pause_output *output);

/* These fail only without memory. They give the record the present time. */
int output_sideband(struct pause_output *output, const struct sideband *change);
int output_sample(struct pause_output *output, const struct record_origin *origin,
                  struct sample *sample, uint16_t misc);
/* Hands the batch to the recorder if that is due, or if it `is_last`. */
int output_flush(struct pause_output *output, bool is_last);
