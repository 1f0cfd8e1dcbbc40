/* The part of a profile's stacks that a zoom keeps. */
#pragma once

#include "model/profile/profile.h"

enum zoom_kind {
    ZOOM_NONE,
    ZOOM_FUNCTION, /* the stacks that have the function, from its outermost call on */
    ZOOM_THREAD,   /* the stacks of the threads with that name */
    ZOOM_BINARY,   /* the stacks whose leaf is in that binary */
};

/* Fills an empty table from the profile's. */
int zoom_stacks(const struct profile *profile, enum zoom_kind kind, uint32_t location,
                struct stack_table *kept);
