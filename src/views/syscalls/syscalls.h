/* The answers of `tally trace`, for people and as JSON. */
#pragma once

#include "io/table.h"
#include "model/syscalls/summary.h"

struct syscall_line {
    const struct syscall_table *table;
    const struct traced_call *call;
    const char *comm;
    uint32_t pid, tid;
    uint64_t origin; /* the time that is shown as 0 */
};

void syscall_line_text(const struct syscall_line *line, struct buf *out);
/* One element of an array. */
void syscall_line_json(const struct syscall_line *line, struct json *json);

/* `rows` bounds the tables of files and of stacks. */
void syscall_summary_text(const struct syscall_summary *summary, const struct profile *profile,
                          const struct look *look, size_t rows, struct buf *out);
/* Members of an object that is open. */
void syscall_summary_json(const struct syscall_summary *summary, const struct profile *profile,
                          struct json *json);
