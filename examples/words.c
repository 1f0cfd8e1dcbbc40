/*
 * A program to profile: it prints the commonest words of its input. `make demo` finds the line that
 * makes it slow.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 50000,
    SHOWN = 3
};

static struct word {
    char text[32];
    int count;
} words[MOST_WORDS];
static int known;

__attribute__((noinline)) static struct word *find(const char *text)
{
    for (int i = 0; i < known; i++)
        if (strcmp(words[i].text, text) == 0)
            return &words[i];
    return NULL;
}

__attribute__((noinline)) static void count_words(FILE *input)
{
    struct word next = {0};
    while (known < MOST_WORDS && fscanf(input, "%31s", next.text) == 1) {
        struct word *word = find(next.text);
        if (!word) {
            word = &words[known++];
            *word = next;
        }
        word->count++;
    }
}

static int by_count(const void *a, const void *b)
{
    return ((const struct word *)b)->count - ((const struct word *)a)->count;
}

int main(void)
{
    count_words(stdin);
    qsort(words, known, sizeof(*words), by_count);
    for (int i = 0; i < known && i < SHOWN; i++)
        printf("%7d %s\n", words[i].count, words[i].text);
    return 0;
}
