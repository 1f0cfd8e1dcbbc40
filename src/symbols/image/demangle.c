#include "symbols/image/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "base/unicode.h"

#define ELLIPSIS "..."

enum {
    DEEPEST_SHOWN = 8, /* of template arguments, in a name that is too long */
    BRIEF_COLUMNS = 80,
};

struct demangler_output {
    jmp_buf too_long;
    size_t len;
    char text[LIMIT_DEMANGLED];
};

/* Back-references can make a short mangled name expand almost without limit. */
static void take_piece(const char *piece, size_t len, void *context)
{
    struct demangler_output *out = context;
    if (len > sizeof out->text - out->len)
        longjmp(out->too_long, 1);
    if (len) /* an empty piece may be NULL */
        memcpy(out->text + out->len, piece, len);
    out->len += len;
}

/* Rust's first, since its older mangling is also valid C++. */
static bool decode(const char *name, bool full, struct demangler_output *out)
{
    if (setjmp(out->too_long))
        return false;
    out->len = 0;
    if (rust_demangle_callback(name, full ? DMGL_VERBOSE : 0, take_piece, out))
        return true;
    out->len = 0;
    /* libiberty's own limit refuses names of 1 KB, which templates often exceed. */
    int options = DMGL_NO_RECURSE_LIMIT | (full ? DMGL_PARAMS | DMGL_ANSI : 0);
    return cplus_demangle_v3_callback(name, options, take_piece, out);
}

const char *demangle(const char *name, bool full, struct arena *arena)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'G'))
        return name;
    size_t len = strcspn(name, "@"); /* as in NAME@plt */
    char mangled[LIMIT_MANGLED + 1];
    if (len > LIMIT_MANGLED)
        return name;
    memcpy(mangled, name, len);
    mangled[len] = '\0';
    struct demangler_output out;
    return decode(mangled, full, &out)
               ? arena_printf(arena, "%.*s%s", (int)out.len, out.text, name + len)
               : name;
}

/* The length of "operator<<" or the like, or of Rust's "->", whose < and > are not brackets. */
static size_t operator_at(const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                        "<=",  ">=",  "->",  "<",   ">"};
    const char *rest = after_prefix(at, "operator");
    array_each(sign, signs)
        if (rest && after_prefix(rest, *sign))
            return (size_t)(rest - at) + strlen(*sign);
    return after_prefix(at, "->") ? 2 : 0;
}

size_t name_collapse(const char *name, size_t kept, const char *stand_in, struct buf *out)
{
    size_t depth = 0;
    size_t deepest = 0;
    /* In Rust's <T as Trait>::f the outer brackets hold the name itself. */
    bool is_qualified = name[0] == '<';
    buf_add(out, name, is_qualified);
    for (const char *at = name + is_qualified; *at;) {
        size_t len = *at == 'o' || *at == '-' ? operator_at(at) : 0;
        if (!len && *at == '<') {
            deepest = max_u64(deepest, ++depth);
            buf_puts(out, depth <= kept ? "<" : depth == kept + 1 ? stand_in : "");
        } else if (depth <= kept) {
            buf_add(out, at, len ? len : 1);
        }
        depth -= !len && *at == '>' && depth;
        at += len ? len : 1;
    }
    return deepest;
}

static bool fits(const char *text, size_t len, size_t columns)
{
    return escape_width(text, len) <= columns;
}

static size_t next_character(const char *text, size_t at)
{
    return at + unicode_length(text + at);
}

/* The end of a name says more than its start. */
static void cut_middle(const struct buf *name, size_t columns, struct buf *out)
{
    const char *text = buf_text(name);
    bool has_room = columns > 2 * strlen(ELLIPSIS);
    size_t room = has_room ? columns - strlen(ELLIPSIS) : columns;
    size_t head = 0;
    while (head < name->len && fits(text, next_character(text, head), has_room ? room / 2 : room))
        head = next_character(text, head);
    buf_add(out, text, head);
    if (!has_room)
        return;
    room -= escape_width(text, head);
    size_t tail = head;
    for (size_t width = escape_width(text + tail, name->len - tail); width > room;) {
        size_t next = next_character(text, tail);
        width -= escape_width(text + tail, next - tail);
        tail = next;
    }
    buf_printf(out, ELLIPSIS "%s", text + tail);
}

/* Keeps as many levels of template arguments as fit. False if even none is too long. */
static bool collapse_to(const char *name, size_t columns, struct buf *shown)
{
    buf_puts(shown, name);
    for (size_t kept = DEEPEST_SHOWN; !fits(buf_text(shown), shown->len, columns);) {
        if (!kept--)
            return false;
        buf_clear(shown);
        kept = min_u64(kept, name_collapse(name, kept, "<" ELLIPSIS ">", shown));
    }
    return true;
}

const char *name_brief(const char *name, struct arena *arena)
{
    if (strlen(name) <= BRIEF_COLUMNS || !strchr(name, '<'))
        return name;
    GUARD(buf_fini) struct buf shown = {0};
    collapse_to(name, BRIEF_COLUMNS, &shown);
    arena->failed |= shown.failed;
    return shown.failed ? name : arena_strdup(arena, buf_text(&shown));
}

void name_fit(const char *name, size_t columns, struct buf *out)
{
    GUARD(buf_fini) struct buf whole = {0};
    GUARD(buf_fini) struct buf shown = {0};
    escape_terminal(&whole, name);
    if (collapse_to(buf_text(&whole), columns ? columns : SIZE_MAX, &shown))
        buf_add(out, buf_text(&shown), shown.len);
    else
        cut_middle(&shown, columns, out);
    out->failed |= whole.failed || shown.failed;
}
