#include "stacks/runtime/plumbing.h"

static const struct runtime_plumbing *const runtimes[RUNTIME_IDS] = {
    [RUNTIME_PYTHON] = &python_plumbing,
    [RUNTIME_HOTSPOT] = &hotspot_plumbing,
    [RUNTIME_V8] = &v8_plumbing,
};

enum plumbing plumbing_of(enum runtime_id runtime, const struct native_code *code)
{
    return runtimes[runtime]->classify(code);
}

bool plumbing_is_standard(enum runtime_id runtime, const char *name, const char *source)
{
    return runtimes[runtime]->is_standard(name, source);
}

bool plumbing_may_start_thread(const struct native_code *code)
{
    /* A stripped C library has no names for most of them, and a static one has no file. */
    static const char *const files[] = {"libc.so", "libc-2.", "libpthread", "ld-musl-"};
    static const char *const names[] = {"_start", "start_thread", "thread_start", "clone",
                                        "clone3"};
    array_each(file, files)
        if (after_prefix(code->file, *file))
            return true;
    array_each(name, names)
        if (streq(code->name, *name))
            return true;
    return after_prefix(code->name, "__libc_start_") || after_prefix(code->name, "__clone");
}
