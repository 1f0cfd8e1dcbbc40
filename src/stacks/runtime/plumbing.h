/*
 * Tells a runtime's own machine code from that of the program which it runs. Views fold the first
 * kind away, but only in stacks that have frames of that runtime. The answers depend only on names.
 */
#pragma once

#include "stacks/runtime/functions.h"

enum plumbing {
    NOT_PLUMBING,
    PLUMBING_ALWAYS,
    PLUMBING_UNLESS_LEAF, /* it stays where it works for the runtime's innermost frame */
    PLUMBING_IN_HOST,     /* only in the binary that executes the runtime's frames */
};

struct native_code {
    const char *file; /* the last part of its binary's path */
    const char *name; /* mangled; "" if it has none */
    bool is_generated;
};

/* Each runtime's plumbing.c defines one. */
struct runtime_plumbing {
    enum plumbing (*classify)(const struct native_code *code);
    /* Whether one of the runtime's functions is in its standard library. */
    bool (*is_standard)(const char *name, const char *source);
};

extern const struct runtime_plumbing python_plumbing, hotspot_plumbing, v8_plumbing;

/* These two take any runtime but RUNTIME_NONE. */
enum plumbing plumbing_of(enum runtime_id runtime, const struct native_code *code);
bool plumbing_is_standard(enum runtime_id runtime, const char *name, const char *source);
/* Whether the code starts a process or a thread, given that only such code has called it. */
bool plumbing_may_start_thread(const struct native_code *code);
