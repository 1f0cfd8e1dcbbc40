/* How to get from one instruction's frame to its caller's, and a cache of that for each image. */
#pragma once

#include "stacks/native/cfi.h"
#include "symbols/image/image.h"

enum unwind_rule_kind {
    RULE_NONE, /* nothing is known of this frame: try the frame pointer */
    RULE_STEP,
    RULE_ROOT,   /* the outermost frame */
    RULE_LOST,   /* the frame no longer says who called it */
    RULE_UPROBE, /* the kernel's page of trampolines and displaced instructions */
};

/* What must come before the return address that a rule finds, if it is to be believed. */
enum rule_check {
    CHECK_NOTHING,
    CHECK_CALL,  /* a call that may lead to the frame */
    CHECK_PROOF, /* a call that is known to */
};

/* How a function of Go's runtime that has switched stacks leads back to the goroutine. */
enum rule_resume {
    RESUME_NEVER,
    RESUME_OWN_FRAME,     /* its frame is at the goroutine's saved stack pointer */
    RESUME_CALLER,        /* the goroutine's saved registers are those of its caller */
    RESUME_FROM_REGISTER, /* the rule is right as it is, but may lead to the other stack */
};

/* A row of an unwind table, with only the registers that change. */
struct unwind_rule {
    enum unwind_rule_kind kind;
    enum rule_check check;
    enum rule_resume resumes;
    const struct abi *abi; /* of a RULE_STEP */
    bool is_signal;        /* the caller was interrupted, so its pc is not a return address */
    bool is_planted;       /* no call left this return address: it is where a function begins */
    bool knows_frame;      /* it rests on no guess at where the function begins or ends */
    bool restores_sp;   /* the caller's stack pointer has a rule of its own, and is not the CFA */
    bool follows_clone; /* in the new thread, whose result is 0, this is the outermost frame */
    const struct unwind_rule *alternative; /* to try if the check fails */
    struct cfa_rule cfa;
    uint32_t return_register;
    uint32_t register_count;
    struct register_rule registers[];
};

enum rule_wanted {
    WANT_INTERRUPTED,
    WANT_CALL,           /* the offset is the last byte before a return address */
    WANT_SECOND_OPINION, /* on an interrupted frame, from the code alone */
    WANT_KINDS
};

/*
 * The rule for the instruction that holds the offset. Never NULL. Rules are kept by file offset, so
 * they serve every process that maps the image. They last as long as its binary, whose failure is
 * set if memory runs out. *spent counts towards LIMIT_UNWIND_WORK.
 */
const struct unwind_rule *rule_at(struct image *image, uint64_t *spent, uint64_t file_off,
                                  enum rule_wanted wanted);
