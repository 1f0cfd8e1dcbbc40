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
