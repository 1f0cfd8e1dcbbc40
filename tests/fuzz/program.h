/* A small ELF file whose unwind table is made to order. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

enum {
    PROGRAM_FUNCTIONS = 4, /* the last is a signal's trampoline */
    PROGRAM_CODE = 0x1000, /* the offset of the first */
    PROGRAM_FUNCTION_BYTES = 32,
    PROGRAM_BYTES = 0x2000,
};

/* Each function's call frame instructions start from the state just after an x86-64 call. */
void program_make(const struct cursor instructions[PROGRAM_FUNCTIONS], struct buf *out);
