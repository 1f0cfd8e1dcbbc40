/* CPython 3.9 to 3.14. The samplers copy its frames with walk.h, and this reads those copies. */
#pragma once

#include "stacks/python/build.h"
#include "stacks/runtime/runtime.h"

extern const struct runtime python_runtime;

/* Copies the frames of a thread that is stopped or blocked, and appends them to `snapshot`. */
void python_copy_frames(struct python_walk *walk, struct remote *memory, struct buf *snapshot);
