/*
 * The system calls of this machine. Their numbers come from the kernel's headers at build time, and
 * their arguments from the running kernel's formats in tracefs.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "trace/perfdata/tracepoints.h"
#include "trace/syscalls/shared.h"

/* scripts/syscall-names.py writes these. Each ends with a NULL name. */
struct numbered_name {
    unsigned number;
    const char *name;
};
extern const struct numbered_name header_syscalls[], header_errors[];

enum argument_kind {
    ARGUMENT_INT,
    ARGUMENT_UNSIGNED,
    ARGUMENT_LONG,
    ARGUMENT_FLAGS,
    ARGUMENT_MODE,
    ARGUMENT_ADDRESS,
    ARGUMENT_FD,
    ARGUMENT_STRING,
};

struct syscall_type {
    const char *name; /* NULL if the headers have none */
    bool is_described;
    unsigned argument_count;
    struct {
        const char *name;
        enum argument_kind kind;
    } arguments[SYSCALL_ARGUMENTS];
    struct syscall_shape shape;
};

struct syscall_table {
    struct syscall_type types[SYSCALL_NUMBERS];
    struct syscall_type unnamed; /* for every other number */
    struct tracepoints formats;
};

/* At first every call is wanted. */
void syscall_table_init(struct syscall_table *table);
void syscall_table_fini(struct syscall_table *table);
/* Keeps the calls of a list such as "open*,close", or with "!" before it all the others. A later
 * list amends the first. */
int syscall_table_select(struct syscall_table *table, const char *list, bool is_first,
                         struct tally_error *err);
/* Reads the arguments of the wanted calls. Returns how many have them, or an error. */
int syscall_table_describe(struct syscall_table *table, struct tally_error *err);
/* Gives one call the arguments of a format in tracefs. Returns 0 or -ENOMEM. */
int syscall_table_take_format(struct syscall_table *table, uint32_t number, const char *format);

static inline const struct syscall_type *syscall_type_of(const struct syscall_table *table,
                                                         uint32_t number)
{
    return number < SYSCALL_NUMBERS ? &table->types[number] : &table->unnamed;
}

/* These append a name, or else the number. */
void syscall_put_name(const struct syscall_table *table, uint32_t number, struct buf *out);
void syscall_put_error(unsigned error, struct buf *out);
