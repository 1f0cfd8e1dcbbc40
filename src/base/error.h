/*
 * The code that knows the facts writes the error, into a caller-owned struct tally_error. The
 * message says what failed and why, and the hint gives the smallest fix. The pointer may be NULL.
 */
#pragma once

#include "base/util.h"
#include "tally.h"

void error_write(struct tally_error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_hint(struct tally_error *err, const char *format, ...) PRINTF_LIKE(2, 3);
/* Marks the bytes of an event list that the error is about; start counts from 0. */
void error_locate(struct tally_error *err, size_t start, size_t length);

enum {
    EXIT_TALLY_FAILED = 125 /* the status of a command after any such error */
};

/* The negative form of an errno; never 0, so that a failure cannot pass for success. */
static inline int error_negate(int code)
{
    return code > 0 ? -code : -EIO;
}

/* Whether an errno is a shortage: memory or descriptors ran out. */
static inline bool error_is_shortage(int code)
{
    return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/* Fills the error and evaluates to -code. */
#define error_set(err, code, ...)                  \
    ({                                             \
        int error_code = (code);                   \
        error_write(err, error_code, __VA_ARGS__); \
        error_negate(error_code);                  \
    })

/* The same, with a fixed hint. */
#define error_set_hint(err, code, hint, ...)              \
    ({                                                    \
        int error_rc = error_set(err, code, __VA_ARGS__); \
        error_hint(err, "%s", hint);                      \
        error_rc;                                         \
    })

static inline int error_stdout(struct tally_error *err, int code)
{
    return error_set(err, code, "cannot write to standard output: %s", strerror(code));
}

/* Reports a shortage, or EIO from a stored file. Returns -code. */
int error_shortage(struct tally_error *err, int code);

/* For a result whose other failures are tolerated: reports a shortage, and otherwise returns 0. */
static inline int error_if_shortage(struct tally_error *err, int rc)
{
    return error_is_shortage(-rc) ? error_shortage(err, -rc) : 0;
}

/* Returns rc. If it is a shortage, *first keeps its errno for the owner to check later. */
static inline int error_keep_shortage(int *first, int rc)
{
    if (!*first && error_is_shortage(-rc))
        *first = -rc;
    return rc;
}

/* The same for an errno from a stored file, where EIO means a bad disk and not a driver's answer.
 */
static inline void error_keep_file_failure(int *first, int code)
{
    if (!*first && (error_is_shortage(code) || code == EIO))
        *first = code;
}

static inline int error_oom(struct tally_error *err)
{
    error_write(err, ENOMEM, "out of memory");
    return -ENOMEM;
}
