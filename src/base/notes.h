/*
 * Lines that are shown to the user beside the figures. A zeroed struct is empty. A line that is
 * lost for lack of memory sets `arena.failed`, which the owner checks before showing them.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

enum {
    NOTE_NAMES = 12 /* how many names one note lists */
};

struct notes {
    struct arena arena;
    string_vec lines;
};

void notes_fini(struct notes *notes);
/* Adds a line unless it is there already. */
void notes_add(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds "a, b and 3 more: text", or nothing if there are no names. */
void notes_add_about(struct notes *notes, const string_vec *names, const char *text);
