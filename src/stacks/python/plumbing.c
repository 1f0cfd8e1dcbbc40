/* The interpreter's time is the Python function's own, as in Python's profilers. */
#include "stacks/runtime/plumbing.h"

/* As python, python3.13t or libpython3.11.so.1.0, but not an extension such as python_ext.so. */
static bool is_interpreter(const char *file)
{
    const char *version = after_prefix(after_prefix(file, "lib") ?: file, "python");
    return version && (!*version || char_in(*version, "0123456789"));
}

static enum plumbing classify(const struct native_code *code)
{
    if (code->is_generated)
        return after_prefix(code->name, "py::") ? PLUMBING_ALWAYS : NOT_PLUMBING;
    if (is_interpreter(code->file))
        return PLUMBING_ALWAYS;
    /* Extensions have such names too, as NumPy's PyArray_Sum. */
    return after_prefix(code->name, "Py") || after_prefix(code->name, "_Py") ? PLUMBING_IN_HOST
                                                                             : NOT_PLUMBING;
}

static bool is_standard(const char *name, const char *source)
{
    return after_prefix(source, "<frozen ") ||
           ((strstr(source, "/lib/python3") || strstr(source, "/lib64/python3")) &&
            !strstr(source, "-packages/"));
}

const struct runtime_plumbing python_plumbing = {classify, is_standard};
