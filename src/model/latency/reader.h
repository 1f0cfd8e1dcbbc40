/* Fills a struct latency from a live recording of --wall that also has the probes' hits. */
#pragma once

#include "model/latency/calls.h"
#include "trace/probes/sites.h"

/* Set `latency` and `sites`, and zero the rest. */
struct latency_reader {
    struct latency *latency;
    const struct probe_sites *sites;
    VEC(uint32_t) events; /* the caller adds the event of each of the sites' files */
    struct loader *loader;
    VEC(struct calling_thread) threads; /* by the thread's index */
    VEC(struct calling_goroutine) goroutines;
    struct map goroutine_index;
    uint64_t unread_hits;
    bool has_too_many_regions;
};

int latency_reader_open(struct latency_reader *reader, const struct replay_options *options,
                        struct tally_error *err);
void latency_reader_fini(struct latency_reader *reader);
/* Reads all the records that are ready. */
int latency_reader_run(struct latency_reader *reader, struct tally_error *err);
/* Once the recording has ended: reads the rest, concludes, and adds the notes to the profile. */
int latency_reader_finish(struct latency_reader *reader, struct tally_error *err);
