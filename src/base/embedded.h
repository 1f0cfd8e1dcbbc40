/*
 * Text files that scripts/embed has put into the program: for each its base name and its text, both
 * terminated, and then an empty name. There are no pointers to relocate, so a command that reads
 * none of them touches none of their pages.
 */
#pragma once

#include "base/util.h"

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
