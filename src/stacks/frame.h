/* One frame of a call stack, whichever way the stack was obtained. */
#pragma once

#include "base/util.h"

/* Says what `addr` means, and so who can name it. A runtime adds a kind of its own. */
enum frame_kind {
    FRAME_USER,   /* machine code of the process */
    FRAME_KERNEL, /* machine code of the kernel, a module or a BPF program */
};

struct stack_frame {
    uint64_t addr;
    /* The stack pointer in this frame, which places a runtime's frames among the native ones. It is
     * 0 unless the frame was unwound from a copy of the stack. */
    uint64_t sp;
    enum frame_kind kind;
    bool is_return_address; /* the call that made the frame ends just before `addr` */
};

/* For an address that comes with no mode, as that of a branch or of data. Right for 64 bits. */
static inline bool address_is_kernel(uint64_t addr)
{
    return addr >> 63;
}

/* An address inside the instruction that the frame is executing. */
static inline uint64_t frame_instruction(const struct stack_frame *frame)
{
    return frame->addr - frame->is_return_address;
}

/* How far a stack can be trusted. Recordings store these numbers. */
enum stack_quality {
    STACK_UNCHECKED, /* none was asked for, or the kernel followed frame pointers */
    STACK_COMPLETE,
    STACK_JOINED, /* its outer frames are a guess; only files of version 0.1.0 have it */
    STACK_CUT,
    STACK_QUALITIES
};
