/* Finds the command's programs that run without the library, by looking at them now and then. */
#pragma once

#include "base/notes.h"
#include "sys/proc.h"

/* A zeroed struct is empty. */
struct unseen_programs {
    uint64_t due;
    pid_vec suspects; /* one look is not enough, since a program may be just starting */
    bool is_unreadable[NOTE_NAMES]; /* so it may have the library after all */
    pid_vec detached; /* those that this look has shown for certain to lack the channel */
    char names[NOTE_NAMES][COMM_SIZE];
    size_t count;
};

/* Whether the text of a `maps` file has that System V segment. */
bool maps_have_segment(const char *text, int segment);
/* Looks if that is due. It fails only on a shortage. */
int unseen_look(struct unseen_programs *unseen, int segment);
void unseen_add_notes(const struct unseen_programs *unseen, struct notes *notes);
void unseen_fini(struct unseen_programs *unseen);
