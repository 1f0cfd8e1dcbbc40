/* A row of an unwind table, boiled down. libdw parses it once; after that it is a few loads. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image/image.h"

struct expression {
    const Dwarf_Op *ops; /* NULL where an offset serves */
    size_t count;
};

/* Where the caller's value of a register is: at the CFA plus an offset, or as the expression says.
 */
struct save {
    uint32_t number;
    int32_t offset;
    struct expression expression;
};

enum rule_kind {
    RULE_NONE, /* no table covers this code: try the frame pointer */
    RULE_STEP,
    RULE_ROOT,      /* the outermost frame */
    RULE_SIGRETURN, /* the kernel's signal frame, where no table describes it */
};

struct rule {
    enum rule_kind kind;
    bool is_signal; /* the caller was interrupted, so its pc is no return address */
    uint32_t cfa_register;
    int64_t cfa_offset;
    struct expression cfa;
    uint32_t return_register;
    uint32_t save_count;
    struct save saves[];
};

/* Never NULL. Rules are kept by offset, so they serve every process that runs the image. */
const struct rule *rule_at(struct image *image, uint64_t file_off);
void rules_free(struct rules *rules);
