/* How to get from one instruction's frame to its caller's, and a cache of that for each image. */
#pragma once

#include "stacks/native/cfi.h"
#include "symbols/image/image.h"

enum unwind_rule_kind {
    RULE_NONE, /* no table covers this code: try the frame pointer */
    RULE_STEP,
    RULE_ROOT,      /* the outermost frame */
    RULE_SIGRETURN, /* the kernel's signal frame, where no table describes it */
};

/* A row of an unwind table, with only the registers that change. */
struct unwind_rule {
    enum unwind_rule_kind kind;
    bool is_signal; /* the caller was interrupted, so its pc is not a return address */
    struct cfa_rule cfa;
    uint32_t return_register;
    uint32_t register_count;
    struct register_rule registers[];
};

/* The rules of the images of one image table. A zeroed struct is empty. */
struct rule_cache {
    struct arena arena;
    VEC(struct image_rules) images; /* by the image's index */
    VEC(const struct unwind_rule *) rules;
};

void rule_cache_fini(struct rule_cache *cache);
/*
 * Never NULL. Rules are kept by file offset, so they serve every process that maps the image. They
 * borrow from its binary, whose failure is set if memory runs out.
 */
const struct unwind_rule *rule_at(struct rule_cache *cache, struct image *image, uint64_t file_off);
