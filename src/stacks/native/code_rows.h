/*
 * Rows of an unwind table for code that has none, worked out from its instructions. A call that
 * never returns can mislead the search, so the caller that such a row gives must be checked.
 */
#pragma once

#include "stacks/native/cfi.h"
#include "stacks/native/paths.h"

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
/*
 * Whether a table's row stands, given the code. If not, `rows` has those to try instead. Either
 * way it says whether the instruction follows a clone.
 */
bool code_rows_confirm(struct code *code, uint64_t file_off, bool is_call,
                       const struct cfi_row *table, bool starts_plain, struct code_rows *rows);
/* The row at the start of a path that ends at a return. */
struct code_row code_row_by_return(const struct code *code, const struct code_path *path,
                                   uint64_t file_off);
/* Fills the row only if this is code that returns from a signal handler. */
bool code_signal_row(struct code *code, uint64_t file_off, bool is_call, struct cfi_row *row);
bool code_never_returns(struct code *code, uint64_t file_off);
