/* Decoding SAMPLE records, as far as the source of the data. */
#pragma once

#include "base/cursor.h"
#include "lib/ring/ring.h"

enum {
    BRANCH_WORDS = 3 /* from, to and flags */
};

/* A view that borrows the record's bytes. Fields that the attr does not ask for are 0. */
struct sample {
    uint64_t id, ip, time, address;
    uint64_t period; /* the attr's, if the record has none */
    uint32_t pid, tid, cpu;
    const uint64_t *read;  /* the counts, laid out as attr.read_format says */
    const uint64_t *chain; /* with the kernel's PERF_CONTEXT_* markers among the addresses */
    size_t chain_len;
    const void *raw;
    uint32_t raw_size;
    const uint64_t *branches; /* BRANCH_WORDS each; the latest first */
    size_t branch_count;
    uint64_t register_abi;
    const uint64_t *registers; /* those of attr.sample_regs_user, lowest bit first */
    const char *stack;
    size_t stack_size; /* the part that the kernel could read */
    uint64_t weight, data_source;
};

/* -EBADMSG if the record is too short for its fields. */
int sample_decode(const struct perf_event_header *record, const struct perf_event_attr *attr,
                  struct sample *sample);

/* What follows the header of any record. */
static inline struct cursor record_body(const struct perf_event_header *record)
{
    return (struct cursor){(const char *)(record + 1), record->size - sizeof *record, false};
}
