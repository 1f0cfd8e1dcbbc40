#include "cmd/compare/shell_words.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"
#define BLANKS " \t\r"

struct word_splitter {
    const char *line, *at;
    char *out;
    struct tally_error *err;
};

static int needs_shell(const struct word_splitter *s, size_t len)
{
    return error_set_hint(s->err, EINVAL,
                          "add --shell, or put it in single quotes to pass it on as it is",
                          "'%.*s' in '%.200s' is shell syntax, and commands run without a shell",
                          (int)len, s->at, s->line);
}

static bool starts_expansion(const char *at)
{
    return *at == '`' || (*at == '$' && at[1] && strchr(NAME_LETTERS "{(@*#?$!-", at[1]));
}

static int take_quoted(struct word_splitter *s)
{
    char quote = *s->at++;
    for (; *s->at != quote; s->at++) {
        if (!*s->at)
            return error_set(s->err, EINVAL, "the quote %c is not closed in: %.200s", quote,
                             s->line);
        if (quote == '"' && starts_expansion(s->at))
            return needs_shell(s, 1);
        bool escaped = quote == '"' && *s->at == '\\' && char_in(s->at[1], "$`\"\\\n");
        s->at += escaped;
        if (!escaped || *s->at != '\n')
            *s->out++ = *s->at;
    }
    s->at++;
    return 0;
}

static bool only_space_is_left(const char *at)
{
    return !at[strspn(at, BLANKS "\n")];
}

static int take_word(struct word_splitter *s)
{
    if (char_in(*s->at, "~#"))
        return needs_shell(s, 1);
    while (!strchr(BLANKS, *s->at) && !only_space_is_left(s->at)) {
        if (*s->at == '\'' || *s->at == '"') {
            TRY(take_quoted(s));
        } else if (*s->at == '\\' && s->at[1]) {
            if (s->at[1] != '\n')
                *s->out++ = s->at[1];
            s->at += 2;
        } else if (char_in(*s->at, "|&;<>()*?\n") || starts_expansion(s->at) ||
                   (*s->at == '$' && s->at[1] == '\'')) {
            return needs_shell(s, 1);
        } else {
            *s->out++ = *s->at++;
        }
    }
    *s->out++ = '\0';
    return 0;
}

static void skip_blanks(struct word_splitter *s)
{
    s->at += strspn(s->at, BLANKS);
    while (after_prefix(s->at, "\\\n"))
        s->at += 2 + strspn(s->at + 2, BLANKS);
}

int words_split(const char *line, struct arena *arena, char *const **argv, struct tally_error *err)
{
    size_t len = strlen(line);
    char **words = arena_new(arena, char *, len / 2 + 2);
    struct word_splitter s = {line, line + strspn(line, BLANKS "\n"),
                              arena_new(arena, char, len + 1), err};
    if (!words || !s.out)
        return error_oom(err);
    size_t name = strspn(s.at, NAME_LETTERS);
    if (name && s.at[name] == '=') {
        int rc = needs_shell(&s, name + 1);
        error_hint(err, "add --shell, or write 'env %.200s'", s.at);
        return rc;
    }
    size_t count = 0;
    for (skip_blanks(&s); !only_space_is_left(s.at); skip_blanks(&s)) {
        words[count++] = s.out;
        TRY(take_word(&s));
    }
    *argv = words;
    return count ? 0 : error_set(err, EINVAL, "a command is empty");
}

char *const *words_for_shell(const char *line, struct arena *arena)
{
    const char *words[] = {"/bin/sh", "-c", line, NULL};
    return arena_copy(arena, words, sizeof words);
}
