/*
 * The tracepoint formats of a recording, and checked access to the fields of their payloads. Both
 * are untrusted: no accessor reads outside the payload, whatever the format claims.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"

struct tracepoint_field {
    const char *name;
    uint32_t offset, size;
    bool is_signed;
    enum {
        TRACEPOINT_INLINE,
        TRACEPOINT_DATA_LOC, /* the field holds the data's length and offset in the payload */
        TRACEPOINT_REL_LOC,  /* the same, with the offset counted from the end of the field */
    } storage;
    const char *type; /* what precedes the name, such as "const char *" */
};

struct tracepoint_format {
    const char *system, *name;
    const char *text;                    /* as tracefs has it */
    VEC(struct tracepoint_field) fields; /* the common ones included */
};

/* A zeroed struct is empty. */
struct tracepoints {
    struct arena arena;
    VEC(struct tracepoint_format) formats;
    struct map by_id;
    const char *printk_formats; /* the kernel's constant strings, by address; may be NULL */
    bool big_endian;
    int long_size;
};

/* Parses FEATURE_TRACING_DATA, as far as it is undamaged. Fails only without memory. */
int tracepoints_read(struct tracepoints *tracepoints, struct cursor section);
/* Adds one format as tracefs has it. Both texts must outlast the set. Returns 0 or -ENOMEM. */
int tracepoints_add(struct tracepoints *tracepoints, const char *system, const char *text);
void tracepoints_fini(struct tracepoints *tracepoints);

/* These two return NULL if there is none. A tracepoint's id is its event's attr.config. */
const struct tracepoint_format *tracepoints_find(const struct tracepoints *tracepoints,
                                                 uint64_t id);
const struct tracepoint_field *tracepoint_field(const struct tracepoint_format *format,
                                                const char *name);

/* These two return false if the field is NULL, or does not lie within the payload. */
bool tracepoint_bytes(const struct tracepoint_field *field, struct cursor payload,
                      struct cursor *bytes);
/* Also false unless it is an integer of 1, 2, 4 or 8 bytes. */
bool tracepoint_number(const struct tracepoint_field *field, struct cursor payload, int64_t *value);
/* Whether every field lies within the payload. */
bool tracepoint_fits(const struct tracepoint_format *format, struct cursor payload);
