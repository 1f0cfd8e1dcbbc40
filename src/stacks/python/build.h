/* Which CPython a binary is, and where that has its fields. */
#pragma once

#include "base/buf.h"
#include "stacks/python/walk.h"
#include "symbols/image/binary.h"

/* Its addresses are the binary's own. */
struct python_build {
    struct python_layout layout;
    uint64_t eval_start, eval_size; /* of _PyEval_EvalFrameDefault() */
};

/* For struct runtime. */
bool python_describe(const struct binary *binary, void *build, struct buf *refusal);
/* For a version from 3.9 to 3.12, with `interpreters` relative to _PyRuntime. */
struct python_layout python_fixed_layout(unsigned minor);
/* The layout in a process that has loaded the binary with that bias. */
struct python_layout python_layout_at(const struct python_build *build, uint64_t bias);
