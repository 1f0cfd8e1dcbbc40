/* The kernel's bit fields and records in the words of perf's scripts. */
#pragma once

#include "trace/replay/replay.h"

/* "|OP LOAD|LVL L1 hit|..." for a union perf_mem_data_src. */
void details_data_source(uint64_t source, struct buf *out);
/* " ABI:2    AX:0x1 ..."; `arch` is as uname has it. */
void details_registers(const struct sample *sample, uint64_t mask, const char *arch,
                       struct buf *out);
/* "/P/-/-/1/COND " for the third word of a branch. */
void details_branch(uint64_t flags, struct buf *out);
/* perf's letters for the record's own flag: "E" for an exec, "Sp" for a preemption, and so on. */
const char *details_flag(const struct replayed_record *record);
/* The letter for the CPU mode in a record's `misc`, then the flag, padded. */
void details_misc(uint16_t misc, const char *flag, struct buf *out);

/* "PERF_RECORD_FORK(2:2):(1:1)", for any record but a sample. */
void details_record(const struct replayed_record *record, struct buf *out);
