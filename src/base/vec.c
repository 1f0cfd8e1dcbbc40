#include "base/vec.h"

int vec_grow(void *items_field, size_t *cap, size_t item_size)
{
    void *items;
    memcpy(&items, items_field, sizeof items);
    size_t larger = *cap ? *cap * 2 : item_size > 32 ? 2 : 8;
    items = reallocarray(items, larger, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(items_field, &items, sizeof items);
    *cap = larger;
    return 0;
}

static int compare_natural(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

void string_vec_sort(string_vec *vec)
{
    vec_sort(vec, compare_natural);
}

bool string_vec_has(const string_vec *vec, const char *text)
{
    vec_each(item, vec)
        if (streq(*item, text))
            return true;
    return false;
}
