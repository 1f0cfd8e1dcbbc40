/* Builtins do a function's own work. Calls into the engine are costs of their own, so leaves stay.
 */
#include "stacks/runtime/plumbing.h"

static enum plumbing classify(const struct native_code *code)
{
    if (after_prefix(code->name, "Builtins_") || (code->is_generated && !*code->name))
        return PLUMBING_ALWAYS;
    bool is_node = streq(code->file, "node") || streq(code->file, "nodejs") ||
                   after_prefix(code->file, "libnode.so");
    /* In a program that embeds them, their namespaces tell. */
    return is_node || after_prefix(code->name, "_ZN2v8") || after_prefix(code->name, "_ZN4node")
               ? PLUMBING_UNLESS_LEAF
               : NOT_PLUMBING;
}

static bool is_standard(const char *name, const char *source)
{
    return after_prefix(source, "node:");
}

const struct runtime_plumbing v8_plumbing = {classify, is_standard};
