/* Decoding SAMPLE records of the fields that tally asks for. */
#pragma once

#include "ring/ring.h"

/* A view that borrows the record's bytes. Fields that were not asked for are 0. */
struct sample {
    uint64_t ip, time, address, period;
    uint32_t pid, tid, cpu;
    const uint64_t *chain; /* with the kernel's PERF_CONTEXT_* markers among the addresses */
    size_t chain_len;
};

/* -EBADMSG if the record is too short for its fields. */
int sample_decode(const struct perf_event_header *record, uint64_t sample_type,
                  struct sample *sample);
