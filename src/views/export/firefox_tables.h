/* The tables in which the Firefox Profiler keeps a track's stacks, and the lists that they refer
 * to. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "model/profile/profile.h"
#include "views/export/string_table.h"

#define FIREFOX_NONE UINT32_MAX

/* Set the first two, and zero the rest. */
struct firefox_tables {
    const struct profile *profile;
    struct string_table *libs; /* their paths, which all tracks share */
    struct string_table strings;
    struct map by_node, by_location, by_name, by_lib;
    VEC(struct firefox_stack) stacks;
    VEC(struct firefox_frame) frames;
    VEC(struct firefox_func) funcs;
    VEC(struct firefox_resource) resources;
    VEC(uint32_t) path; /* nodes that wait for their parents */
};

void firefox_tables_fini(struct firefox_tables *t);
/* Adds one of the profile's stacks. `by_node` then has its row, unless the stack is only a root. */
int firefox_add_stack(struct firefox_tables *t, uint32_t node);
/* Writes the tables as members of the open track. */
int firefox_put_tables(struct json *json, const struct firefox_tables *t);
void firefox_put_categories(struct json *json);
void firefox_put_libs(struct json *json, const struct string_table *libs, const char *arch);

/* Opens an object of columns, which the caller closes. */
void firefox_open_table(struct json *json, const char *key, size_t length);
/* Writes FIREFOX_NONE as null. */
void firefox_put_index(struct json *json, uint32_t index);
/* Writes a column that repeats one JSON value. */
void firefox_put_constant(struct json *json, const char *key, const char *value, size_t count);
