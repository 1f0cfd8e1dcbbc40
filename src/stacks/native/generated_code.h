/*
 * The frames of generated code, from its instructions in the running process. A runtime may replace
 * code at any time, so an answer expires, and the caller that it gives must be checked.
 */
#pragma once

#include "stacks/native/abi.h"
#include "symbols/process/process.h"

enum {
    GENERATED_SLOT_BITS = 12,
    NOT_SAVED = -1,
};

struct generated_frame {
    enum {
        GENERATED_UNKNOWN,
        GENERATED_BY_FP, /* it returns through its frame pointer */
        GENERATED_BY_SP,
    } kind;
    /* For GENERATED_BY_SP, from the stack pointer. */
    int32_t size, return_offset, fp_offset;
};

/* A zeroed struct reads nothing. */
struct generated_code {
    bool is_live;
    uint64_t now; /* the time of the sample */
    struct generated_slot {
        uint64_t key, time, version;
        pid_t pid;
        struct generated_frame frame;
    } slots[1 << GENERATED_SLOT_BITS];
};

struct generated_frame generated_frame_at(struct generated_code *generated, const struct abi *abi,
                                          const struct process *process, uint64_t pc,
                                          bool is_return);
