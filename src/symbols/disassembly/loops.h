/* The loops of a function, from its graph of control flow. A jump backwards need not make one. */
#pragma once

#include "symbols/disassembly/disassembly.h"

#define NO_LOOP UINT32_MAX

/* A zeroed struct is empty. Loops are numbered so that each comes before the one around it. */
struct loop_forest {
    VEC(uint32_t) parents;   /* for each loop, the one around it */
    VEC(uint32_t) innermost; /* for each instruction */
};

int loop_forest_init(struct loop_forest *forest, const instruction_vec *instructions);
void loop_forest_fini(struct loop_forest *forest);
