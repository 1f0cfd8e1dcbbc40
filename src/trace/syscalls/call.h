/* One finished system call, and the names that were read when it was made. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "trace/syscalls/table.h"

/* It borrows its text. */
struct name_view {
    struct call_name_head head;
    const char *text;
};

struct traced_call {
    struct call_head head;
    struct name_view names[CALL_NAMES];
};

/* Reads a sample of the BPF program. False if it is damaged. */
bool traced_call_decode(struct traced_call *call, struct cursor raw);

/* Its errno, or 0. */
static inline unsigned traced_call_error(const struct syscall_table *table,
                                         const struct call_head *head)
{
    bool can_fail = !(syscall_type_of(table, head->number)->shape.traits & CALL_NEVER_FAILS);
    return can_fail && head->result < 0 && head->result >= -HIGHEST_ERRNO ? (unsigned)-head->result
                                                                          : 0;
}

/* Appends a string, a path, or a name such as "tcp:[::1]:80->[::1]:4711". Nothing is escaped. */
void name_view_put(struct name_view name, struct buf *out);
/* Appends a path as it is seen from a directory. Either may be absent. */
void name_view_put_joined(struct name_view directory, struct name_view path, struct buf *out);
