/* Reading numbers and names that people type. Nothing here depends on the locale. */
#pragma once

#include "base/util.h"

/* Decimal or 0x hexadecimal, never octal; the whole text must be the number. */
bool text_to_u64(const char *text, uint64_t *value);
bool text_to_hex(const char *text, uint64_t *value);
bool text_to_double(const char *text, double *value);

#define TEXT_SPACES " \t\n\v\f\r"
#define TEXT_DIGITS "0123456789"

bool text_is_space(char c);
/* Whether the texts are equal, ignoring ASCII letter case. */
bool text_same(const char *a, const char *b);
/* The same, ignoring white space at the ends of `text` too. */
bool text_is_word(const char *text, const char *word);
/* Like after_prefix(), ignoring ASCII letter case. */
const char *text_after(const char *text, const char *prefix);
/* A hash that is equal for texts that text_same() finds equal. */
uint64_t text_hash_folded(const char *text);
bool text_has_glob(const char *text);
/* Whether a shell glob matches, in either letter case. */
bool text_glob(const char *pattern, const char *text);
/* Like text_glob(), but a pattern with no wildcard matches anywhere in the text. */
bool text_search(const char *pattern, const char *text);

/* Finds the candidate that a mistyped word most likely meant. Set `word`, zero the rest. */
struct nearest {
    const char *word;
    char best[160]; /* empty until a candidate is near enough */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
