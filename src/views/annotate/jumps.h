/* Draws a listing's jumps as arrows in a margin. */
#pragma once

#include "symbols/disassembly/disassembly.h"

enum {
    JUMP_LANES = 6,
    MARGIN_BYTES = JUMP_LANES + 2,
};

/* The margin beside an instruction, and beside any other rows just above it. */
struct jump_margin {
    char beside[MARGIN_BYTES], above[MARGIN_BYTES];
};

/*
 * Returns a margin for each instruction, all of one width; NULL without memory. A jump is drawn if
 * both its ends are shown and a lane is free. Short ones come first.
 */
struct jump_margin *jumps_draw(const instruction_vec *instructions, const bool *is_shown,
                               struct arena *arena);
