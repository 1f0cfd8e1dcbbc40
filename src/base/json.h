/*
 * A streaming JSON writer. Set `out`, zero the rest. The key is NULL for an array's elements and
 * for the root. The buffer may be flushed and cleared between calls.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct json {
    struct buf *out;
    unsigned depth;
    unsigned flat_from; /* the depth from which members share a line; 0 if none does */
    bool has_member;
};

enum json_layout {
    JSON_LINES, /* a member a line */
    JSON_FLAT,  /* everything on one line */
};

void json_open_object(struct json *json, const char *key, enum json_layout layout);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key, enum json_layout layout);
void json_close_array(struct json *json);

/* A NULL text is written as null. */
void json_put_string(struct json *json, const char *key, const char *text);
void json_put_strings(struct json *json, const char *key, const string_vec *texts);
void json_put_u64(struct json *json, const char *key, uint64_t value);
void json_put_int(struct json *json, const char *key, int64_t value);
/* A whole number is written with no fraction; infinity and NaN are written as null. */
void json_put_double(struct json *json, const char *key, double value);
void json_put_bool(struct json *json, const char *key, bool value);
/* Writes a string such as "0x1a8", since JSON readers round 64-bit numbers. */
void json_put_hex(struct json *json, const char *key, uint64_t value);
