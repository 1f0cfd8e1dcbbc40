/*
 * What the files of the PAPI-compatible library share: its exports, its lock and its errors.
 *
 * PAPI's interface is made of process-wide state and integer handles, so this folder has globals.
 * One lock guards them. Starting, reading and stopping an open event set take no lock. In this
 * folder a function that returns int gives one of PAPI's codes, never an errno.
 */
#pragma once

/* Exactly the functions that PAPI's header declares are exported. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#pragma GCC visibility push(default)
#include <papi.h>
/* The header declares these without a prototype. */
int PAPI_hl_stop(void);
int PAPI_rate_stop(void);
#pragma GCC visibility pop
#pragma GCC diagnostic pop

#include <stdio.h>

#include "base/error.h"
#include "lib/papi/bounds.h"

#define EXPORTED __attribute__((visibility("default")))

/* Copies as much of the text as fits the array. */
#define COPY_TEXT(array, text) snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)

/* Holds the lock until the end of the block. A thread may take it again. */
#define LOCKED GUARD(library_unlock) __attribute__((unused)) bool locked = library_lock()

bool library_lock(void);
void library_unlock(const bool *locked);

/* PAPI_ENOINIT before PAPI_library_init(). */
int library_check(void);
/* Initializes the library for the calls that do so by themselves, and adds `more` to its level. */
int library_use(int more);
/* A number that names the calling thread. No other thread gets it, in a forked child either. */
uint64_t library_thread(void);

void failure_keep(int code);
void failure_write(int code, const char *format, ...) PRINTF_LIKE(2, 3);
void failure_copy(int code, const struct tally_error *err);

/* These three keep the code for PAPI_perror(), and return it. Only fail() is safe in a handler. */
static inline int fail(int code)
{
    failure_keep(code);
    return code;
}

#define fail_because(code, ...)                   \
    ({                                            \
        int failure_code = (code);                \
        failure_write(failure_code, __VA_ARGS__); \
        failure_code;                             \
    })

/* For an error of libtally's. `code` is for those that are no shortage and no refusal. */
static inline int fail_with(int code, const struct tally_error *err)
{
    if (error_is_shortage(err->code))
        code = err->code == ENOMEM ? PAPI_ENOMEM : PAPI_ESYS;
    else if (err->code == EACCES || err->code == EPERM)
        code = PAPI_EPERM;
    failure_copy(code, err);
    return code;
}

/* The reason for the calling thread's latest failure, or else the text of its code. */
const char *failure_reason(void);
/* Whether the code says that memory or descriptors ran out, rather than something of an event. */
static inline bool failure_is_shortage(int code)
{
    return code == PAPI_ENOMEM || code == PAPI_ESYS;
}

/* Whether PAPI_VERBOSE asks for reasons and notes on stderr. */
bool library_is_verbose(void);
