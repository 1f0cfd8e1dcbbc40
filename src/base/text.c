#include "base/text.h"

#include <fnmatch.h>
#include <locale.h>
#include <math.h>

#include "base/hash.h"

static char fold(char c)
{
    if (c >= 'A' && c <= 'Z')
        return (char)(c - 'A' + 'a');
    return c;
}

static bool to_number(const char *text, unsigned base, uint64_t *value)
{
    uint64_t sum = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        char c = fold(*text);
        unsigned digit = base;
        if (c >= '0' && c <= '9')
            digit = (unsigned)(c - '0');
        else if (c >= 'a' && c <= 'f')
            digit = (unsigned)(c - 'a' + 10);
        if (digit >= base || __builtin_mul_overflow(sum, base, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    *value = sum;
    return true;
}

bool text_to_u64(const char *text, uint64_t *value)
{
    const char *hex = text_after(text, "0x");
    return hex ? to_number(hex, 16, value) : to_number(text, 10, value);
}

bool text_to_hex(const char *text, uint64_t *value)
{
    const char *hex = text_after(text, "0x");
    return to_number(hex ? hex : text, 16, value);
}

bool text_to_double(const char *text, double *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && !*end && isfinite(*value);
}

bool text_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

uint64_t text_hash_folded(const char *text)
{
    uint64_t hash = HASH_START;
    for (; *text; text++)
        hash = hash_bytes(hash, &(char){(char)fold(*text)}, 1);
    return hash;
}

const char *text_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (fold(*text) != fold(*prefix))
            return NULL;
    return text;
}

bool text_same(const char *a, const char *b)
{
    const char *rest = text_after(a, b);
    return rest && !*rest;
}

bool text_is_word(const char *text, const char *word)
{
    const char *rest = text_after(text + strspn(text, TEXT_SPACES), word);
    return rest && !rest[strspn(rest, TEXT_SPACES)];
}

bool text_has_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}

bool text_glob(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

static bool alike(char a, char b)
{
    return fold(a) == fold(b) || ((a == '-' || a == '_') && (b == '-' || b == '_'));
}

enum {
    LONGEST_WORD = sizeof((struct nearest){0}).best - 1
};

/* Insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t j = 0; j <= b_len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_len; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_len; j++) {
            row[j] = min_u64(min_u64(above[j], row[j - 1]) + 1,
                             above[j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = min_u64(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_len % 3][b_len];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t word_len = strlen(nearest->word);
    size_t len = strlen(candidate);
    if (word_len > LONGEST_WORD || len > LONGEST_WORD)
        return;
    size_t allowed = min_u64((word_len + 1) / 3, 5);
    size_t distance = edit_distance(nearest->word, word_len, candidate, len);
    /* An abbreviation ranks below any typo, but is still offered. */
    if (distance > allowed && word_len >= 4 && text_after(candidate, nearest->word))
        distance += allowed;
    else if (distance > allowed)
        return;
    if (nearest->best[0] && distance >= nearest->distance)
        return;
    memcpy(nearest->best, candidate, len + 1);
    nearest->distance = distance;
}

bool text_search(const char *pattern, const char *text)
{
    return text_has_glob(pattern) ? text_glob(pattern, text) : strcasestr(text, pattern) != NULL;
}
