/* Text files that scripts/embed has put into the program. */
#pragma once

#include "base/util.h"

/* A table of these ends with a NULL name. */
struct embedded_text {
    const char *name; /* the file's base name */
    const char *text;
};

/* The text of the file with that name, or NULL. */
static inline const char *embedded_lookup(const struct embedded_text *table, const char *name)
{
    while (table->name && !streq(table->name, name))
        table++;
    return table->text;
}
