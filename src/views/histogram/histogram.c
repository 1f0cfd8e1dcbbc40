/* The rows, their texts and their order. */
#include "views/histogram/histogram.h"

#include "base/bounds.h"

void histogram_fini(struct histogram *histogram)
{
    if (histogram->options)
        replay_close(&histogram->replay);
    vec_fini(&histogram->tables);
    vec_fini(&histogram->rows);
    vec_fini(&histogram->texts);
    interner_fini(&histogram->row_index);
    interner_fini(&histogram->text_index);
    arena_fini(&histogram->arena);
}

uint32_t histogram_text(struct histogram *histogram, const char *text)
{
    if (!text)
        return 0;
    string_vec *texts = &histogram->texts;
    uint64_t hash = hash_text(text);
    uint32_t index = interner_find(&histogram->text_index, hash, i, streq(texts->items[i], text));
    if (index != INTERNER_NONE)
        return index;
    if (vec_push(texts, arena_strdup(&histogram->arena, text)) == 0 &&
        interner_add(&histogram->text_index, hash, (uint32_t)texts->len - 1) == 0)
        return (uint32_t)texts->len - 1;
    histogram->arena.failed = true;
    return 0;
}

int histogram_row(struct histogram *histogram, uint32_t table, const uint64_t *values,
                  struct histogram_row **row)
{
    uint64_t chosen[HISTOGRAM_KEYS];
    size_t size = histogram->keys.len * sizeof *chosen;
    uint64_t hash = table;
    for (size_t i = 0; i < histogram->keys.len; i++) {
        chosen[i] = values[histogram->keys.items[i]];
        hash = hash_word(hash ^ hash >> 32) + chosen[i];
    }
    const struct histogram_row *rows = histogram->rows.items;
    uint32_t index = interner_find(&histogram->row_index, hash, i,
                                   rows[i].table == table && !memcmp(rows[i].values, chosen, size));
    if (index == INTERNER_NONE) {
        if (histogram->rows.len == LIMIT_HISTOGRAM_ROWS)
            return -E2BIG;
        struct histogram_row added = {arena_copy(&histogram->arena, chosen, size), .table = table};
        if (histogram->options->view == VIEW_GROUP) {
            added.width = histogram->tables.items[table].width;
            added.periods = arena_new(&histogram->arena, uint64_t, added.width);
        }
        if (!added.values || (added.width && !added.periods))
            return -ENOMEM;
        index = (uint32_t)histogram->rows.len;
        TRY(vec_push(&histogram->rows, added));
        TRY(interner_add(&histogram->row_index, hash, index));
    }
    *row = &histogram->rows.items[index];
    return 0;
}

void histogram_add_sums(struct histogram_sums *to, const struct histogram_sums *more)
{
    to->count += more->count;
    to->cost = add_saturating(to->cost, more->cost);
    to->cycles = add_saturating(to->cycles, more->cycles);
    to->timed += more->timed;
    to->mispredicted += more->mispredicted;
    to->judged += more->judged;
    to->loads += more->loads;
    to->stores += more->stores;
    to->contended += more->contended;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct histogram *histogram = context;
    const struct histogram_row *a = left, *b = right;
    if (a->table != b->table)
        return a->table < b->table ? -1 : 1;
    for (size_t i = 0; i < a->width; i++)
        if (a->periods[i] != b->periods[i])
            return a->periods[i] > b->periods[i] ? -1 : 1;
    if (a->sums.cost != b->sums.cost)
        return a->sums.cost > b->sums.cost ? -1 : 1;
    for (size_t i = 0; i < histogram->keys.len; i++)
        if (a->values[i] != b->values[i])
            return a->values[i] < b->values[i] ? -1 : 1;
    return 0;
}

void histogram_sort(struct histogram *histogram)
{
    if (histogram->rows.len)
        qsort_r(histogram->rows.items, histogram->rows.len, sizeof *histogram->rows.items,
                compare_rows, histogram);
}

uint64_t histogram_value(const struct histogram *histogram, const struct histogram_row *row,
                         enum histogram_key key)
{
    return row->values[histogram_key_position(&histogram->keys, key)];
}
