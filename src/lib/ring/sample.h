/*
 * The codec for SAMPLE records, and for the sample_id fields that end the kernel's other records.
 * No other file knows their layout.
 */
#pragma once

#include "base/cursor.h"
#include "lib/ring/ring.h"

enum {
    BRANCH_WORDS = 3 /* from, to and flags */
};

/* Its pointers borrow the record's bytes. Fields that the attr does not ask for are 0. */
struct sample {
    uint64_t id, stream_id, ip, time, address;
    uint64_t period; /* the attr's, if the record has none */
    uint32_t pid, tid, cpu;
    uint32_t raw_size;
    const void *raw;
    const uint64_t *read;  /* the counts, laid out as attr.read_format says */
    const uint64_t *chain; /* with the kernel's PERF_CONTEXT_* markers among the addresses */
    size_t chain_len;
    const uint64_t *branches; /* BRANCH_WORDS each, the latest first; then any counters */
    size_t branch_count;
    uint64_t branch_index; /* the hardware's position in its own buffer */
    uint64_t register_abi;
    const uint64_t *registers; /* those of attr.sample_regs_user, lowest bit first */
    const char *stack;
    size_t stack_size;     /* the part that the kernel could read */
    const char *goroutine; /* no record has it; see stacks/goroutine.h */
    size_t goroutine_size;
    const char *snapshot; /* nor this: an interpreter's frames, as stacks/python/walk.h has them */
    size_t snapshot_size;
    uint64_t weight, data_source;
    uint64_t phys_address; /* a copy of what is in `rest`; encoding ignores it */
    const void *rest;      /* the later fields, which are carried along undecoded */
    size_t rest_size;
};

/* Returns -EBADMSG if the record is too short for its fields. */
int sample_decode(const struct perf_event_header *record, const struct perf_event_attr *attr,
                  struct sample *sample);
/*
 * The reverse. Returns the record's size, which must fit 16 bits, and writes it unless `record` is
 * NULL. Only the valid part of a stack is written.
 */
size_t sample_encode(const struct sample *sample, const struct perf_event_attr *attr, uint16_t misc,
                     struct perf_event_header *record);

/* The same pair for the end of a record that is not a sample, when attr.sample_id_all is set. */
int sample_id_decode(const struct perf_event_header *record, uint64_t sample_type,
                     struct sample *sample);
size_t sample_id_encode(const struct sample *sample, uint64_t sample_type, void *to);

/* One field of any kernel record, without decoding the others. 0 if the record lacks it. */
uint64_t record_event_id(const struct perf_event_header *record, uint64_t sample_type);
uint64_t record_time(const struct perf_event_header *record, uint64_t sample_type);

/* What follows the header of any record. */
static inline struct cursor record_body(const struct perf_event_header *record)
{
    return (struct cursor){(const char *)(record + 1), record->size - sizeof *record, false};
}

/* A sample's address and thread, without its other fields. False if the record lacks either. */
static inline bool sample_peek(const struct perf_event_header *record, uint64_t sample_type,
                               uint64_t *ip, uint32_t *tid)
{
    struct cursor body = record_body(record);
    cursor_take(&body, sample_type & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0);
    *ip = cursor_u64(&body);
    cursor_u32(&body);
    *tid = cursor_u32(&body);
    return record->type == PERF_RECORD_SAMPLE && sample_type & PERF_SAMPLE_IP &&
           sample_type & PERF_SAMPLE_TID && !body.failed;
}
