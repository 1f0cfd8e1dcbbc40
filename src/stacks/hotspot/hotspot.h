/*
 * The HotSpot JVM. Its frames are all on the machine's stack, so the sample's copy has them as they
 * were. What they refer to changes rarely, and is read from the process a few milliseconds later.
 */
#pragma once

#include "stacks/runtime/runtime.h"

extern const struct runtime hotspot_runtime;
