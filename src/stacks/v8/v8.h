/*
 * V8, as Node has it. Its frames are all on the machine's stack, so the sample's copy has them as
 * they were. What they refer to is read from the process a few milliseconds later, and checked.
 */
#pragma once

#include "stacks/runtime/runtime.h"

extern const struct runtime v8_runtime;
