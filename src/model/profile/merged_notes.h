/* The notes of several recordings, of which those that differ only in their figures become one. */
#pragma once

#include "model/profile/profile.h"

/* One for each of a merged profile's notes. */
struct merged_note {
    const char *min, *max; /* the note, with the least and the most of each figure */
    size_t count;          /* of the recordings that have it */
    size_t last_recording; /* the latest of them */
};

/* Adds the notes of the recording that `profile->absorbed` has just counted. */
int merged_notes_add(struct profile *profile, const struct notes *notes);
