/* Reading JSON with jansson. The accessors treat NULL, or a value of another type, as absent. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/error.h"

static inline void json_release(json_t **json)
{
    json_decref(*json);
}

/* Points at the text among a file's bytes, after any byte-order mark. A NUL gives -EBADMSG. */
int jsonfile_text(const char *path, const struct buf *bytes, const char **text,
                  struct tally_error *err);
/* Like json_loadb(), but tells -ENOMEM from -EBADMSG. `fault` explains only the second. */
int jsonfile_parse(const char *text, size_t len, size_t flags, json_t **document,
                   json_error_t *fault);
/*
 * Reads a file or a pipe of UTF-8, with or without a byte-order mark. `flags` are jansson's. Text
 * that is not JSON gives -EBADMSG and its place; text that ends too soon, -ENODATA.
 */
int jsonfile_load(const char *path, size_t flags, json_t **document, struct tally_error *err);

enum member_kind {
    MEMBER_ANY,
    MEMBER_TEXT,
    MEMBER_WHOLE,
    MEMBER_OBJECT,
    MEMBER_OBJECTS, /* an array of them */
};

/* What a reader takes from an object. A list of these ends with a NULL key. */
struct member_rule {
    const char *key;
    enum member_kind kind;
    const char *const *words;          /* the texts that it may be, up to a NULL; NULL for any */
    const struct member_rule *members; /* of the object or objects */
};

/*
 * Fails with -EBADMSG at the first member that the accessors would misread or take for absent: it
 * has another type, is none of its words, or has its key in another case. Null is absent. The
 * message is a clause, such as `"rank" is not a whole number`.
 */
int jsonfile_check(const json_t *object, const struct member_rule *rules, struct tally_error *err);
/* The one of `words` that the member is, whatever its case and the spaces round it, or NULL. */
const char *json_word_at(const json_t *object, const char *key, const char *const *words);

#define json_each(item, array)                                                  \
    for (size_t item##_at = 0; item##_at < json_array_size(array); item##_at++) \
        for (const json_t *item = json_array_get(array, item##_at); item; (item) = NULL)

/* "" if there is none. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static inline double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline uint64_t json_whole_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}
