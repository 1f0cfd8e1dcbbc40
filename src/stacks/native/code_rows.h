/*
 * Rows of an unwind table for code that has none, worked out from its instructions. A call that
 * never returns can mislead the search, so the caller that such a row gives must be checked.
 */
#pragma once

#include "stacks/native/cfi.h"
#include "stacks/native/code.h"

struct code_row {
    struct cfi_row row;
    bool is_doubtful; /* a misled search typically gives this row */
    bool knows_frame; /* it rests on no guess at where the function begins or ends */
};

struct code_rows {
    bool is_root;
    bool follows_clone; /* the system call has just returned, in either thread */
    size_t count;
    struct code_row rows[2]; /* the better first */
};

/* With `is_call`, the offset is the last byte before a return address. */
void code_rows_find(struct code *code, uint64_t file_off, bool is_call, struct code_rows *rows);
/* Fills the row only if this is code that returns from a signal handler. */
bool code_signal_row(struct code *code, uint64_t file_off, bool is_call, struct cfi_row *row);
bool code_never_returns(struct code *code, uint64_t file_off);
