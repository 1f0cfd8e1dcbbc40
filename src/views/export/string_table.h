/* The table of strings that both formats refer to by index. A zeroed struct is empty. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/interner.h"
#include "base/vec.h"

struct string_table {
    struct arena arena;
    string_vec texts; /* escaped, since other tools print them on terminals */
    struct interner index;
    struct buf scratch;
    bool failed; /* memory ran out, and an index may be wrong */
};

uint32_t string_table_intern(struct string_table *strings, const char *text);
void string_table_fini(struct string_table *strings);
