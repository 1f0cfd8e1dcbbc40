#include "lib/event/parse.h"

#include "base/bounds.h"
#include "base/text.h"

struct event_parser {
    const char *text;
    size_t at;
    struct arena *arena;
    event_spec_vec *specs;
    int groups;
    struct tally_error *err;
};

static char peek(const struct event_parser *p)
{
    return p->text[p->at];
}

static bool take(struct event_parser *p, char c)
{
    bool found = peek(p) == c;
    p->at += found;
    return found;
}

static void skip_spaces(struct event_parser *p)
{
    while (text_is_space(peek(p)))
        p->at++;
}

static int expected(const struct event_parser *p, const char *what)
{
    struct event_word here = {.start = p->at, .len = 1};
    if (!peek(p))
        return word_error(p->err, here, EINVAL, "expected %s at the end of the event list", what);
    return word_error(p->err, here, EINVAL, "expected %s, not '%c'", what, peek(p));
}

/* Makes a word of what lies between start and the parser's position. */
static int cut_word(struct event_parser *p, size_t start, const char *what, struct event_word *word)
{
    *word = (struct event_word){.start = start, .len = p->at - start};
    if (!word->len)
        return expected(p, what);
    if (word->len > LIMIT_EVENT_WORD)
        return word_error(p->err, *word, E2BIG, "a name or value is longer than %d bytes",
                          LIMIT_EVENT_WORD);
    word->text = arena_strndup(p->arena, p->text + start, word->len);
    return 0;
}

static void skip_word(struct event_parser *p, const char *ends)
{
    while (peek(p) && !text_is_space(peek(p)) && !strchr(ends, peek(p)))
        p->at++;
}

static int parse_word(struct event_parser *p, const char *ends, const char *what,
                      struct event_word *word)
{
    size_t start = p->at;
    skip_word(p, ends);
    return cut_word(p, start, what, word);
}

#define WORD_ENDS ",{}/:"

static int parse_value(struct event_parser *p, struct event_word *value)
{
    char quote = peek(p);
    if (quote != '\'' && quote != '"')
        return parse_word(p, ",{}/", "a value", value);
    size_t start = ++p->at;
    while (peek(p) && peek(p) != quote)
        p->at++;
    TRY(cut_word(p, start, "a value", value));
    return take(p, quote) ? 0 : expected(p, "a closing quote");
}

static int parse_terms(struct event_parser *p, struct event_spec *spec)
{
    struct event_term terms[LIMIT_EVENT_TERMS];
    size_t count = 0;
    do {
        skip_spaces(p);
        struct event_term term = {0};
        TRY(parse_word(p, ",{}/=", "a term such as event=0x3c", &term.name));
        if (count == LIMIT_EVENT_TERMS)
            return word_error(p->err, term.name, E2BIG, "an event has more than %d terms",
                              LIMIT_EVENT_TERMS);
        skip_spaces(p);
        if (take(p, '=')) {
            skip_spaces(p);
            TRY(parse_value(p, &term.value));
            skip_spaces(p);
        }
        terms[count++] = term;
    } while (take(p, ','));
    spec->terms = arena_copy(p->arena, terms, count * sizeof *terms);
    spec->term_count = count;
    return spec->terms ? 0 : error_oom(p->err);
}

static int parse_slashes(struct event_parser *p, struct event_spec *spec)
{
    spec->has_slashes = true;
    skip_spaces(p);
    if (peek(p) != '/')
        TRY(parse_terms(p, spec));
    if (!take(p, '/'))
        return expected(p, "',' or the closing '/'");
    bool colon = take(p, ':');
    size_t start = p->at;
    skip_word(p, WORD_ENDS);
    return colon || p->at > start ? cut_word(p, start, "modifiers", &spec->modifiers) : 0;
}

/* Parses the second word, which may hold a slash after uprobe: and mem:. */
static int parse_operand(struct event_parser *p, const char *kind, struct event_word *word)
{
    size_t start = p->at;
    if (text_same(kind, "uprobe") || text_same(kind, "uretprobe") || text_same(kind, "usdt")) {
        while (peek(p) && peek(p) != ':')
            p->at++;
        return cut_word(p, start, "the path of a program or library", word);
    }
    skip_word(p, WORD_ENDS);
    if (text_same(kind, "mem") && peek(p) == '/' && p->text[p->at + 1] >= '0' &&
        p->text[p->at + 1] <= '9') {
        p->at++;
        skip_word(p, WORD_ENDS);
    }
    return cut_word(p, start, "a name or modifiers after ':'", word);
}

static int parse_words(struct event_parser *p, struct event_spec *spec)
{
    struct event_word words[LIMIT_EVENT_WORDS];
    size_t count = 1;
    TRY(parse_word(p, WORD_ENDS, "an event name", &words[0]));
    while (take(p, ':')) {
        struct event_word word;
        if (count == 1 && take(p, ':'))
            spec->double_colon = true;
        if (count == 1 && !spec->double_colon)
            TRY(parse_operand(p, words[0].text, &word));
        else
            TRY(parse_word(p, WORD_ENDS, "a name or modifiers after ':'", &word));
        if (count == LIMIT_EVENT_WORDS)
            return word_error(p->err, word, E2BIG, "an event has more than %d parts between colons",
                              LIMIT_EVENT_WORDS);
        words[count++] = word;
    }
    spec->words = arena_copy(p->arena, words, count * sizeof *words);
    spec->word_count = count;
    return spec->words ? 0 : error_oom(p->err);
}

static int parse_event(struct event_parser *p, int group)
{
    struct event_spec spec = {.group = group, .whole.start = p->at};
    TRY(parse_words(p, &spec));
    if (take(p, '/'))
        TRY(parse_slashes(p, &spec));
    spec.whole.len = p->at - spec.whole.start;
    spec.whole.text = arena_strndup(p->arena, p->text + spec.whole.start, spec.whole.len);
    return vec_push(p->specs, spec) < 0 ? error_oom(p->err) : 0;
}

/* Skips an opening brace, and the name that perf allows before it. */
static bool take_group_start(struct event_parser *p)
{
    size_t start = p->at;
    skip_word(p, WORD_ENDS);
    if (take(p, '{'))
        return true;
    p->at = start;
    return false;
}

static int parse_group(struct event_parser *p)
{
    size_t first = p->specs->len;
    int group = p->groups++;
    do {
        skip_spaces(p);
        if (take_group_start(p))
            return word_error(p->err, ((struct event_word){.start = p->at - 1}), EINVAL,
                              "groups cannot be nested");
        TRY(parse_event(p, group));
        skip_spaces(p);
    } while (take(p, ','));
    if (!take(p, '}'))
        return expected(p, "',' or the closing '}'");
    struct event_word modifiers = {0};
    if (take(p, ':'))
        TRY(parse_word(p, WORD_ENDS, "modifiers", &modifiers));
    for (size_t i = first; i < p->specs->len; i++)
        p->specs->items[i].group_modifiers = modifiers;
    return 0;
}

int event_parse(const char *text, struct arena *arena, event_spec_vec *specs,
                struct tally_error *err)
{
    if (strnlen(text, LIMIT_EVENT_TEXT + 1) > LIMIT_EVENT_TEXT)
        return error_set(err, E2BIG, "the event list is longer than %d bytes", LIMIT_EVENT_TEXT);
    struct event_parser p = {.text = text, .arena = arena, .specs = specs, .err = err};
    do {
        skip_spaces(&p);
        TRY(take_group_start(&p) ? parse_group(&p) : parse_event(&p, -1));
        skip_spaces(&p);
    } while (take(&p, ','));
    if (peek(&p))
        return expected(&p, "',' between events");
    return arena->failed ? error_oom(err) : 0;
}

int event_parse_terms(const char *text, struct arena *arena, struct event_spec *spec,
                      struct tally_error *err)
{
    struct event_parser p = {.text = text, .arena = arena, .err = err};
    TRY(parse_terms(&p, spec));
    return peek(&p) ? expected(&p, "',' between terms") : 0;
}
