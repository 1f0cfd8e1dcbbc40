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

/* The packed form, for symbols that end in "files". */
struct embedded {
    const char *name, *text;
};

/* Takes the file at *at, which starts as the array, and moves on. False at the end. */
static inline bool embedded_next(const char **at, struct embedded *file)
{
    if (!**at)
        return false;
    file->name = *at;
    file->text = file->name + strlen(file->name) + 1;
    *at = file->text + strlen(file->text) + 1;
    return true;
}

/* The text of the file of that name, or NULL. */
static inline const char *embedded_find(const char *files, const char *name)
{
    for (struct embedded file; embedded_next(&files, &file);)
        if (streq(file.name, name))
            return file.text;
    return NULL;
}
