#include "symbols/image/short_names.h"

#include <ctype.h>

/* What follows V8's tag and its mark of a tier, or NULL. Older versions tag each tier apart. */
static const char *after_v8_tag(const char *name)
{
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:"};
    array_each(tag, tags) {
        const char *rest = after_prefix(name, *tag);
        if (rest)
            return rest + strspn(rest, "~^+*'");
    }
    return NULL;
}

/* The dotted name inside a name. It ends at *end. */
static const char *find_dotted(const char *name, const char **end)
{
    const char *python = after_prefix(name, "py::");
    const char *v8 = after_v8_tag(name);
    const char *parameters = strchr(name, '(');
    if (python) {
        *end = strchrnul(python, ':');
        return python;
    }
    if (v8) {
        *end = strstr(v8, " /") ?: strrchr(v8, ' ') ?: strchr(v8, '\0');
        return v8;
    }
    /* Java's begin with their result's type. In Go's "main.(*T).f" a dot precedes the bracket. */
    const char *space = parameters ? memrchr(name, ' ', (size_t)(parameters - name)) : NULL;
    if (space && parameters[-1] != '.' && memchr(space, '.', (size_t)(parameters - space))) {
        *end = parameters;
        return space + 1;
    }
    *end = strchr(name, '\0');
    return name;
}

bool name_is_short_for(const char *wanted, const char *name)
{
    const char *end;
    const char *start = find_dotted(name, &end);
    size_t len = strlen(wanted);
    if (!len || len > (size_t)(end - start) || memcmp(end - len, wanted, len) != 0)
        return false;
    if (end - len == start)
        return true;
    /* A C compiler's fragments end in .cold or a number, and a file's name in an offset or ")". */
    return *(end - len - 1) == '.' && !isdigit((unsigned char)*wanted) && !streq(wanted, "cold") &&
           !strpbrk(strrchr(wanted, '.') ?: wanted, "+)]");
}

const char *name_without_tier(const char *name, struct arena *arena)
{
    const char *v8 = after_v8_tag(name);
    if (v8)
        return arena_printf(arena, "JS:%s", v8);
    /* .NET's end as in "Type::Parse(string)[OptimizedTier1]". */
    const char *tier = strrchr(name, '[');
    bool has_tier = tier && tier > name && tier[-1] == ')' && strstr(name, "::") &&
                    (strstr(tier, "Tier") || strstr(tier, "Jit") || strstr(tier, "JIT") ||
                     after_prefix(tier, "[Optimized"));
    return has_tier ? arena_strndup(arena, name, (size_t)(tier - name)) : name;
}
