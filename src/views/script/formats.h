/* The tracing data of a recording, taken apart. Everything borrows the section's bytes. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"

struct trace_format {
    const char *system;
    struct cursor text; /* as tracefs has it */
};

/* A zeroed struct is empty. */
struct trace_formats {
    VEC(struct trace_format) formats;
    struct map by_id;
    struct cursor strings; /* the kernel's constant strings, by address */
    bool big_endian;
    int long_size;
};

/* Takes what is whole of a damaged section. Fails only without memory. */
int formats_read(struct trace_formats *formats, struct cursor section);
void formats_fini(struct trace_formats *formats);
