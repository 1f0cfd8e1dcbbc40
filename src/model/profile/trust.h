/* How far a recording can be trusted, in the words of both `record` and `report`. */
#pragma once

#include "base/buf.h"
#include "stacks/frame.h"

/* "stacks 99.8% complete, 0.1% joined, 0.1% cut; 0 lost" */
void trust_describe(const uint64_t stacks[STACK_QUALITIES], uint64_t lost, uint64_t throttled,
                    struct buf *out);
/* A percentage that is printed as 0.0 or 100.0 only if that is exact. */
double trust_share(uint64_t part, uint64_t whole);
