/*
 * The syntax of event lists. Parsing reads no files and gives names no meaning; resolve.c does.
 *
 *   list   = item { "," item }
 *   item   = event | [ word ] "{" event { "," event } "}" [ ":" modifiers ]
 *   event  = word [ "::" word ] { ":" word } [ "/" [ terms ] "/" [ [ ":" ] modifiers ] ]
 *   terms  = term { "," term }
 *   term   = word [ "=" ( word | "'" text "'" ) ]
 *
 * The word after "uprobe:", "uretprobe:" or "usdt:" is a path, and the one after "mem:" may end in
 * "/LEN".
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct event_word {
    const char *text;  /* NULL if absent */
    size_t start, len; /* in the list's text */
};

struct event_term {
    struct event_word name, value;
};

struct event_spec {
    struct event_word whole;
    const struct event_word *words; /* at least one */
    size_t word_count;
    bool double_colon; /* between the first two words */
    bool has_slashes;
    const struct event_term *terms;
    size_t term_count;
    struct event_word modifiers; /* after the slashes; those after a colon are among the words */
    int group;                   /* numbered from 0 within the list; -1 outside braces */
    struct event_word group_modifiers;
};

typedef VEC(struct event_spec) event_spec_vec;

static inline void event_spec_vec_fini(event_spec_vec *vec)
{
    vec_fini(vec);
}

int event_parse(const char *text, struct arena *arena, event_spec_vec *specs,
                struct tally_error *err);

/* Parses bare terms, as a PMU's events/ files hold them. Only spec's terms are set. */
int event_parse_terms(const char *text, struct arena *arena, struct event_spec *spec,
                      struct tally_error *err);

/* Like error_set(), and points at the word. */
#define word_error(err, word, code, ...)                 \
    ({                                                   \
        int word_rc = error_set(err, code, __VA_ARGS__); \
        error_locate(err, (word).start, (word).len);     \
        word_rc;                                         \
    })
