#include "model/profile/alike.h"

#include "base/text.h"

/* The length of the number at `at`, if it is a word of its own: the 6 of libc.so.6 is none. */
static size_t figure_length(const char *note, const char *at)
{
    if (*at < '0' || *at > '9' || (at > note && at[-1] != ' '))
        return 0;
    size_t len = strspn(at, "0123456789.");
    return !at[len] || at[len] == ' ' || at[len] == '%' ? len : 0;
}

struct figure {
    const char *text;
    size_t len;
};

/* Writes what stands for two figures at one place in a note. */
typedef void figure_rule(struct figure a, struct figure b, struct buf *out);

static double value_of(struct figure figure)
{
    char text[32] = "";
    double value;
    memcpy(text, figure.text, min_u64(figure.len, sizeof text - 1));
    return text_to_double(text, &value) ? value : 0;
}

static void add_least(struct figure a, struct figure b, struct buf *out)
{
    a = value_of(b) < value_of(a) ? b : a;
    buf_add(out, a.text, a.len);
}

static void add_most(struct figure a, struct figure b, struct buf *out)
{
    a = value_of(b) > value_of(a) ? b : a;
    buf_add(out, a.text, a.len);
}

static void add_range(struct figure a, struct figure b, struct buf *out)
{
    buf_add(out, a.text, a.len);
    if (value_of(a) < value_of(b))
        buf_printf(out, " to %.*s", (int)b.len, b.text);
}

/* Makes one note of two. NULL if they differ in more than their figures. */
static const char *combine(const char *first, const char *second, figure_rule *rule,
                           struct arena *arena)
{
    GUARD(buf_fini) struct buf out = {0};
    for (struct figure a = {first}, b = {second}; *a.text || *b.text;
         a.text += a.len, b.text += b.len) {
        a.len = figure_length(first, a.text);
        b.len = figure_length(second, b.text);
        if (a.len && b.len) {
            rule(a, b, &out);
            continue;
        }
        if (*a.text != *b.text)
            return NULL;
        buf_putc(&out, *a.text);
        a.len = b.len = 1;
    }
    arena->failed |= out.failed;
    return arena_strdup(arena, buf_text(&out));
}

/* False if the note is not like that line. */
static bool join(struct profile *profile, size_t line, const char *note)
{
    struct alike *alike = &profile->alike.items[line];
    struct arena *arena = &profile->arena;
    const char *least =
        alike->last == profile->absorbed ? NULL : combine(alike->least, note, add_least, arena);
    const char *most = least ? combine(alike->most, note, add_most, arena) : NULL;
    const char *range = most ? combine(least, most, add_range, arena) : NULL;
    if (!range)
        return false;
    *alike = (struct alike){least, most, alike->count + 1, profile->absorbed};
    if (!streq(least, most))
        profile->notes.lines.items[line] =
            arena_printf(arena, "in each of %zu recordings, %s", alike->count, range);
    return true;
}

/* Gives each new line its entry. */
static int follow_lines(struct profile *profile, size_t recording)
{
    while (profile->alike.len < profile->notes.lines.len) {
        const char *line = profile->notes.lines.items[profile->alike.len];
        TRY(vec_push(&profile->alike, (struct alike){line, line, 1, recording}));
    }
    return 0;
}

int alike_add(struct profile *profile, const struct notes *notes)
{
    TRY(follow_lines(profile, 0));
    vec_each(note, &notes->lines) {
        size_t line = 0;
        while (line < profile->alike.len && !join(profile, line, *note))
            line++;
        if (line == profile->alike.len && line < LIMIT_MERGED_NOTES)
            notes_add(&profile->notes, "%s", *note);
        TRY(follow_lines(profile, profile->absorbed));
    }
    return 0;
}
