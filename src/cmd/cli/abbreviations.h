/* Abbreviations that a release accepted, and that later options would have made ambiguous. */
#pragma once

#include "base/util.h"

enum {
    MOST_ABBREVIATIONS = 32, /* of one command */
};

struct kept_abbreviation {
    char text[16];
    const char *option;
};

/* Returns how many the command has. */
size_t abbreviations_list(const char *command, struct kept_abbreviation to[MOST_ABBREVIATIONS]);
