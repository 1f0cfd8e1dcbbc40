/* Merges the notes of several recordings. Notes that differ only in their numbers become one. */
#pragma once

#include "model/profile/profile.h"

/* One for each of a merged profile's notes. */
struct merged_note {
    const char *min, *max; /* the note with each number's minimum, and with its maximum */
    size_t count;          /* how many recordings have it */
    size_t last_recording; /* the number of the last recording that has it */
};

/* Adds the notes of the latest recording. `profile->merged` must already count it. */
int merged_notes_add(struct profile *profile, const struct notes *notes);
