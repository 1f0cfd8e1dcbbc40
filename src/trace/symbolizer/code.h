/* The machine code of a recorded function, from its binary or from the kernel. */
#pragma once

#include "symbols/disassembly/disassembly.h"
#include "trace/symbolizer/symbolizer.h"

struct function_code {
    struct machine_code code;
    struct image *image;
    uint64_t start;     /* of the first byte, as the `offset` of a code_location */
    const char *name;   /* mangled; NULL if it has none */
    const char *remark; /* a constant, if the bytes may not be all that ran, or not exactly */
    bool is_unbounded;  /* its extent is not known, so it starts at the offset that was asked for */
    bool is_live;       /* it was read from the running kernel */
    uint64_t shift;     /* of the kernel: from a recorded address to that of its list of symbols */
    const struct symtab *names; /* of the kernel: that list */
};

/*
 * Reads the function that holds an offset into the arena. It fails with ENODATA, the reason and the
 * fix if the code cannot be had.
 */
int symbolizer_read_code(struct symbolizer *symbolizer, struct image *image, uint64_t offset,
                         struct arena *arena, struct function_code *function,
                         struct tally_error *err);

struct target_name {
    const char *name; /* mangled; NULL if there is none */
    uint64_t offset;  /* from its start */
};

/* Names the function or the variable at the target of one of a function's instructions. */
int symbolizer_name_target(struct symbolizer *symbolizer, const struct function_code *function,
                           const struct decoded_instruction *instruction,
                           struct target_name *target);
