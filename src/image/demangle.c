#include "image/demangle.h"

#include <libiberty/demangle.h>

#include "base/escape.h"

const char *demangle(const char *name, bool full, struct arena *arena)
{
    char *plain =
        name[0] == '_' ? cplus_demangle(name, DMGL_AUTO | (full ? DMGL_PARAMS : 0)) : NULL;
    if (plain)
        name = arena_strdup(arena, plain);
    free(plain);
    return name;
}

void name_fit(const char *name, size_t columns, struct buf *out)
{
    GUARD(buf_fini) struct buf head = {0};
    if (columns > 3 && strlen(name) > columns)
        buf_printf(&head, "%.*s...", (int)columns - 3, name);
    escape_terminal(out, head.len ? buf_text(&head) : name);
}
