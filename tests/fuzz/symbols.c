/* A function's name: demangled, and shortened for a column. */
#include "base/escape.h"
#include "fuzz.h"
#include "symbols/image/demangle.h"

static bool run(struct cursor input, unsigned way)
{
    GUARD(arena_fini) struct arena arena = {0};
    const char *name = demangle(input.at, way, &arena);
    CHECK(strlen(name_brief(name, &arena)) >= 1 || !*name);
    static const size_t widths[] = {1, 7, 40};
    array_each(columns, widths) {
        GUARD(buf_fini) struct buf shown = {0};
        name_fit(name, *columns, &shown);
        check_text(&shown);
        CHECK(escape_width(buf_text(&shown), shown.len) <= *columns);
    }
    return name != input.at;
}

const struct fuzz_target symbols_target = {"symbols", run, 2};
