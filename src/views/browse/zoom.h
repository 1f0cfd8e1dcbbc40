/* The part of a profile's stacks that a zoom keeps. */
#pragma once

#include "model/profile/profile.h"

enum zoom_kind {
    ZOOM_NONE,
    ZOOM_FUNCTION, /* the stacks that hold it, from its outermost call on */
    ZOOM_THREAD,   /* those of the threads with its name */
    ZOOM_BINARY,   /* those that are running in its binary */
};

/* Fills an empty table from the profile's. */
int zoom_stacks(const struct profile *profile, enum zoom_kind kind, uint32_t location,
                struct stack_table *kept);
