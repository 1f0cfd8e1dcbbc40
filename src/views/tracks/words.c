#include "views/tracks/words.h"

#include "base/unicode.h"

enum {
    MAX_COMMAND_BYTES = 2000,
    MAX_LABEL_BYTES = 44,
};

uint32_t stretch_own_node(const struct timeline *timeline, const struct stretch *stretch)
{
    const struct profile *profile = &timeline->profile;
    uint32_t site = timeline->sites.items[stretch_stack(timeline, stretch)].node;
    uint32_t caller = profile->stacks.nodes.items[site].parent;
    if (caller == NO_NODE)
        return site;
    struct location_info own = profile_leaf(profile, site);
    struct location_info outer = profile_leaf(profile, caller);
    return location_is_system(&own) && !location_is_system(&outer) && !outer.unnamed ? caller
                                                                                     : site;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* Returns false if they did not all fit. */
static bool add_words(const string_vec *argv, bool is_brief, size_t room, struct buf *out)
{
    vec_each(word, argv) {
        const char *text = is_brief && word == argv->items ? base_name(*word) : *word;
        size_t len = unicode_prefix(text, room);
        buf_printf(out, "%s%.*s", word == argv->items ? "" : " ", (int)len, text);
        if (text[len] || (!room && word != vec_last(argv))) {
            buf_puts(out, "...");
            return false;
        }
        room -= min_u64(room, len + 1);
    }
    return true;
}

void process_command(const struct timeline_process *process, struct buf *out)
{
    add_words(&process->argv, false, MAX_COMMAND_BYTES, out);
}

/* A compiler's command lines differ in their source file, and a linker's in their output. */
static const char *telling_word(const string_vec *argv)
{
    static const char *const sources[] = {".c",  ".cc", ".cpp", ".cxx", ".f90",  ".go",
                                          ".rs", ".py", ".js",  ".sh",  ".java", ".S"};
    const char *output = NULL;
    for (size_t i = 1; i < argv->len; i++) {
        const char *word = argv->items[i];
        const char *dot = strrchr(word, '.');
        array_each(suffix, sources)
            if (dot && dot != word && *word != '-' && streq(dot, *suffix))
                return word;
        if (streq(argv->items[i - 1], "-o"))
            output = word;
    }
    return output;
}

void process_label(const struct timeline_process *process, struct buf *out)
{
    GUARD(buf_fini) struct buf whole = {0};
    const string_vec *argv = &process->argv;
    const char *word = add_words(argv, true, MAX_LABEL_BYTES, &whole) ? NULL : telling_word(argv);
    if (word) {
        const char *words[] = {argv->items[0], "...", base_name(word)};
        add_words(&(string_vec){words, ARRAY_LEN(words)}, true, 2 * (size_t)MAX_LABEL_BYTES, out);
    } else {
        buf_puts(out, buf_text(&whole));
    }
    out->failed |= whole.failed;
}

struct waker_words waker_words_of(enum waker_kind kind)
{
    switch (kind) {
    case WAKER_NONE:
        return (struct waker_words){"Not woken before the end", ""};
    case WAKER_THREAD:
        return (struct waker_words){"Woken by ", ""};
    case WAKER_INTERRUPT:
        return (struct waker_words){"Woken by an interrupt, such as a timer's or a disk's", ""};
    case WAKER_OUTSIDER:
        return (struct waker_words){"Woken by a task outside the target", ""};
    case WAKER_LOST:
        return (struct waker_words){"The waker is unknown, since records were lost", ""};
    case WAKER_EXIT:
        return (struct waker_words){"Woken by the exit of ", " (inferred)"};
    case WAKER_HANDOFF:
        return (struct waker_words){"Woken by ", " (inferred)"};
    case WAKER_UNSEEN:
        break;
    }
    return (struct waker_words){"The waker was not recorded: a timer, a device or another task",
                                ""};
}
