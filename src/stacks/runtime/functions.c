#include "stacks/runtime/functions.h"

#include "base/bounds.h"

void runtime_functions_fini(struct runtime_functions *functions)
{
    vec_fini(&functions->list);
    interner_fini(&functions->index);
    arena_fini(&functions->arena);
}

static bool same_function(const struct runtime_function *a, const struct runtime_function *b)
{
    return a->runtime == b->runtime && a->first_line == b->first_line && a->author == b->author &&
           streq(a->name, b->name) && streq(a->source, b->source);
}

int runtime_functions_add(struct runtime_functions *functions,
                          const struct runtime_function *function)
{
    size_t name_len = strlen(function->name);
    size_t source_len = strlen(function->source);
    uint64_t hash = hash_bytes(hash_text(function->name), function->source, source_len);
    hash = hash_word(hash + function->first_line) + function->author;
    uint32_t index = interner_find(&functions->index, hash, i,
                                   same_function(&functions->list.items[i], function));
    if (index != INTERNER_NONE)
        return (int)index + 1;
    if (functions->list.len == LIMIT_RUNTIME_FUNCTIONS || name_len > LIMIT_RUNTIME_TEXT ||
        source_len > LIMIT_RUNTIME_TEXT ||
        functions->text_bytes + name_len + source_len > LIMIT_RUNTIME_TEXTS) {
        functions->over_limit = true;
        return 0;
    }
    struct runtime_function copy = *function;
    copy.name = arena_strdup(&functions->arena, function->name);
    copy.source = arena_strdup(&functions->arena, function->source);
    if (functions->arena.failed)
        return -ENOMEM;
    functions->text_bytes += name_len + source_len;
    TRY(vec_push(&functions->list, copy));
    TRY(interner_add(&functions->index, hash, (uint32_t)functions->list.len - 1));
    return (int)functions->list.len;
}
