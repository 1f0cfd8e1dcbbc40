/*
 * A growable array. A zeroed struct is empty. Growing moves the items, so keep indices, not
 * pointers.
 */
#pragma once

#include "base/util.h"

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t len, cap; \
    }

/* Makes room for one more item. items_field is the address of the vector's pointer. */
int vec_grow(void *items_field, size_t *cap, size_t item_size);

/* Appends a value; evaluates to 0 or -ENOMEM. */
#define vec_push(vec, ...)                                                                \
    (((vec)->items && (vec)->len < (vec)->cap) ||                                         \
             vec_grow(&(vec)->items, &(vec)->cap, sizeof(__typeof__(*(vec)->items))) == 0 \
         ? ((vec)->items[(vec)->len] = (__VA_ARGS__), (vec)->len++, 0)                    \
         : -ENOMEM)

/* Points to the item at that index, after adding zeroed ones up to it; NULL without memory. */
#define vec_reach(vec, index)                                                               \
    ({                                                                                      \
        while ((vec)->len <= (index) && vec_push(vec, (__typeof__(*(vec)->items)){0}) == 0) \
            continue;                                                                       \
        (vec)->len > (index) ? &(vec)->items[index] : NULL;                                 \
    })

#define vec_last(vec) (&(vec)->items[(vec)->len - 1])

#define vec_each(item, vec) \
    for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

/*
 * How many items have a `field` of at most `value`, in a vector that is sorted by it. The steps
 * compile to conditional moves, since a branch would be mispredicted half the time.
 */
#define vec_count_up_to(vec, field, value)                                              \
    ({                                                                                  \
        size_t vec_low = 0;                                                             \
        for (size_t vec_left = (vec)->len; vec_left > 1; vec_left -= vec_left / 2) {    \
            size_t vec_middle = vec_low + vec_left / 2;                                 \
            vec_low = (vec)->items[vec_middle].field <= (value) ? vec_middle : vec_low; \
        }                                                                               \
        vec_low + ((vec)->len && (vec)->items[vec_low].field <= (value));               \
    })

#define vec_sort(vec, compare)                                                           \
    do {                                                                                 \
        if ((vec)->len > 1)                                                              \
            qsort((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), compare); \
    } while (0)

#define vec_fini(vec)                \
    do {                             \
        free((vec)->items);          \
        (vec)->items = NULL;         \
        (vec)->len = (vec)->cap = 0; \
    } while (0)

/* The vector does not own the strings. */
typedef VEC(const char *) string_vec;

static inline void string_vec_fini(string_vec *vec)
{
    vec_fini(vec);
}

/* In natural order: imc_2 before imc_10. */
void string_vec_sort(string_vec *vec);
bool string_vec_has(const string_vec *vec, const char *text);
