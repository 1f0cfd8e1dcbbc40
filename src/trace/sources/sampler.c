/* Chooses among the sources of samples. */
#include "trace/sources/perf_source.h"

int sample_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                       struct notes *notes, struct tally_error *err)
{
    setup->sampler_used = SAMPLER_PERF;
    return perf_source_open(source, setup, child, notes, err);
}
