/* Allocation, collection and other calls into the virtual machine are costs, so leaves stay. */
#include "stacks/runtime/plumbing.h"

static enum plumbing classify(const struct native_code *code)
{
    static const char *const files[] = {"libjvm.so", "libjli.so", "java"};
    if (code->is_generated)
        return *code->name ? PLUMBING_UNLESS_LEAF : PLUMBING_ALWAYS;
    array_each(file, files)
        if (streq(code->file, *file))
            return PLUMBING_UNLESS_LEAF;
    return NOT_PLUMBING;
}

static bool is_standard(const char *name, const char *source)
{
    return after_prefix(name, "java.") || after_prefix(name, "jdk.") || after_prefix(name, "sun.");
}

const struct runtime_plumbing hotspot_plumbing = {classify, is_standard};
