/*
 * Which methods are inlined at an address of a compiled one. The JVM describes the places where it
 * may stop a thread, which include every return address; and others only with DebugNonSafepoints.
 */
#pragma once

#include "stacks/hotspot/code_cache.h"
#include "stacks/hotspot/methods.h"

/* The scope that is described for exactly that address, or 0. */
uint32_t scope_at(const struct code_blob *blob, uint64_t addr);
/* That of the first such place that the instruction at `addr` leads to, if it is near; or 0. */
uint32_t scope_after(const struct code_blob *blob, struct remote *memory, const struct abi *abi,
                     uint64_t addr);
/*
 * Adds a frame for the scope and for each around it; with none, one for the compiled method.
 * If one of them cannot be read, it adds none and returns false.
 */
bool scope_add_frames(struct runtime_reader *reader, const struct vm_layout *layout,
                      struct java_methods *methods, const struct code_blob *blob, uint32_t scope,
                      uint64_t sp);
