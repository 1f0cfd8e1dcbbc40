#include "model/profile/merged_notes.h"

#include "base/text.h"

/*
 * The length of the number at `at`. It is 0 unless the number is a whole word, unlike the 6 in
 * libc.so.6.
 */
static size_t number_length(const char *note, const char *at)
{
    if (*at < '0' || *at > '9' || (at > note && at[-1] != ' '))
        return 0;
    size_t len = strspn(at, "0123456789.");
    return !at[len] || at[len] == ' ' || at[len] == '%' ? len : 0;
}

struct note_number {
    const char *text;
    size_t len;
};

/* Writes the combination of two numbers that are at the same place in two notes. */
typedef void number_combiner(struct note_number a, struct note_number b, struct buf *out);

static double value_of(struct note_number number)
{
    char text[32] = "";
    double value;
    memcpy(text, number.text, min_u64(number.len, sizeof text - 1));
    return text_to_double(text, &value) ? value : 0;
}

static void add_min(struct note_number a, struct note_number b, struct buf *out)
{
    a = value_of(b) < value_of(a) ? b : a;
    buf_add(out, a.text, a.len);
}

static void add_max(struct note_number a, struct note_number b, struct buf *out)
{
    a = value_of(b) > value_of(a) ? b : a;
    buf_add(out, a.text, a.len);
}

static void add_range(struct note_number a, struct note_number b, struct buf *out)
{
    buf_add(out, a.text, a.len);
    if (value_of(a) < value_of(b))
        buf_printf(out, " to %.*s", (int)b.len, b.text);
}

/* Combines two notes. Returns NULL if they differ in more than their numbers. */
static const char *combine(const char *first, const char *second, number_combiner *combiner,
                           struct arena *arena)
{
    GUARD(buf_fini) struct buf out = {0};
    for (struct note_number a = {first}, b = {second}; *a.text || *b.text;
         a.text += a.len, b.text += b.len) {
        a.len = number_length(first, a.text);
        b.len = number_length(second, b.text);
        if (a.len && b.len) {
            combiner(a, b, &out);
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

/* Returns false if the note differs from that line in more than its numbers. */
static bool merge_into_line(struct profile *profile, size_t line, const char *note)
{
    struct merged_note *note_range = &profile->merged_notes.items[line];
    struct arena *arena = &profile->arena;
    const char *min = note_range->last_recording == profile->merged
                          ? NULL
                          : combine(note_range->min, note, add_min, arena);
    const char *max = min ? combine(note_range->max, note, add_max, arena) : NULL;
    const char *range = max ? combine(min, max, add_range, arena) : NULL;
    if (!range)
        return false;
    *note_range = (struct merged_note){min, max, note_range->count + 1, profile->merged};
    if (!streq(min, max))
        profile->notes.lines.items[line] =
            arena_printf(arena, "in each of %zu recordings, %s", note_range->count, range);
    return true;
}

/* Adds a merged_note for each line that has none yet. */
static int track_new_lines(struct profile *profile, size_t recording)
{
    while (profile->merged_notes.len < profile->notes.lines.len) {
        const char *line = profile->notes.lines.items[profile->merged_notes.len];
        TRY(vec_push(&profile->merged_notes, (struct merged_note){line, line, 1, recording}));
    }
    return 0;
}

int merged_notes_add(struct profile *profile, const struct notes *notes)
{
    TRY(track_new_lines(profile, 0));
    vec_each(note, &notes->lines) {
        size_t line = 0;
        while (line < profile->merged_notes.len && !merge_into_line(profile, line, *note))
            line++;
        if (line == profile->merged_notes.len && line < LIMIT_MERGED_NOTES)
            notes_add(&profile->notes, "%s", *note);
        TRY(track_new_lines(profile, profile->merged));
    }
    return 0;
}
