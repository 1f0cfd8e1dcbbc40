/* The notes of several recordings, of which those that differ only in their figures become one. */
#pragma once

#include "model/profile/profile.h"

/* One for each of a merged profile's notes. */
struct alike {
    const char *least, *most; /* the note, with the least and the most of each figure */
    size_t count;             /* of the recordings that have it */
    size_t last;              /* the latest of them */
};

/* Adds the notes of the recording that `profile->absorbed` has just counted. */
int alike_add(struct profile *profile, const struct notes *notes);
