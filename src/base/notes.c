#include "base/notes.h"

#include "base/bounds.h"
#include "base/buf.h"
#include "base/scratch.h"

void notes_fini(struct notes *notes)
{
    vec_fini(&notes->lines);
    arena_fini(&notes->arena);
}

void notes_add(struct notes *notes, const char *format, ...)
{
    if (notes->lines.len > LIMIT_NOTES)
        return;
    SCRATCH_ARENA(scratch, notes->arena.failed);
    va_list args;
    va_start(args, format);
    const char *line = arena_vprintf(&scratch, format, args);
    va_end(args);
    if (scratch.failed || string_vec_has(&notes->lines, line))
        return;
    if (notes->lines.len == LIMIT_NOTES)
        line = "further notes are left out";
    if (vec_push(&notes->lines, arena_strdup(&notes->arena, line)) < 0)
        notes->arena.failed = true;
}

void notes_add_about(struct notes *notes, const string_vec *names, const char *text)
{
    SCRATCH_BUF(list, notes->arena.failed);
    for (size_t i = 0; i < names->len && i < NOTE_NAMES; i++)
        buf_join(&list, ", ", names->items[i]);
    if (names->len > NOTE_NAMES)
        buf_printf(&list, " and %zu more", names->len - NOTE_NAMES);
    if (names->len)
        notes_add(notes, "%s: %s", buf_text(&list), text);
}
