/* The kernel's bit fields and records in the words of perf's scripts. */
#pragma once

#include "base/buf.h"
#include "lib/ring/sample.h"

/* "|OP LOAD|LVL L1 hit|..." for a union perf_mem_data_src. */
void details_data_source(uint64_t source, struct buf *out);
/* " ABI:2    AX:0x1 ..."; `arch` is as uname has it. */
void details_registers(const struct sample *sample, uint64_t mask, const char *arch,
                       struct buf *out);
/* "/P/-/-/1/COND " for the third word of a branch. */
void details_branch(uint64_t flags, struct buf *out);
/* The letters for a record's `misc`, padded. */
void details_misc(const struct perf_event_header *record, struct buf *out);

/*
 * "PERF_RECORD_FORK(2:2):(1:1)" for a record of tasks, mappings, switches or loss. If the record
 * names the thread that it is about, that replaces `pid` and `tid`. False if it is too short.
 */
bool details_record(const struct perf_event_header *record, uint32_t *pid, uint32_t *tid,
                    struct buf *out);
