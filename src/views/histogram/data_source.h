/* The parts of a sample's perf_mem_data_src. A name is NULL where the CPU does not tell. */
#pragma once

#include "base/buf.h"

bool source_is_load(uint64_t source);
bool source_is_store(uint64_t source);
/* Whether the line came from another core's cache, which had changed it. */
bool source_is_contended(uint64_t source);

const char *source_operation(uint64_t source);
const char *source_snoop(uint64_t source);
const char *source_tlb(uint64_t source);
const char *source_locked(uint64_t source);
/* Such as "L1 hit" or "remote RAM hit", in `scratch`. */
const char *source_level(uint64_t source, struct buf *scratch);
