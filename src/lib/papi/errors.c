/* The text of PAPI's codes, and the reason for a thread's latest failure. */
#include <stdarg.h>

#include "io/sink.h"
#include "lib/papi/library.h"

/* Programs print these and scripts match them, so they are PAPI's own words. */
static const char *const texts[PAPI_NUM_ERRORS] = {
    [-PAPI_OK] = "No error",
    [-PAPI_EINVAL] = "Invalid argument",
    [-PAPI_ENOMEM] = "Insufficient memory",
    [-PAPI_ESYS] = "A System/C library call failed",
    [-PAPI_ECMP] = "Not supported by component",
    [-PAPI_ECLOST] = "Access to the counters was lost or interrupted",
    [-PAPI_EBUG] = "Internal error, please send mail to the developers",
    [-PAPI_ENOEVNT] = "Event does not exist",
    [-PAPI_ECNFLCT] = "Event exists, but cannot be counted due to hardware resource limits",
    [-PAPI_ENOTRUN] = "EventSet is currently not running",
    [-PAPI_EISRUN] = "EventSet is currently counting",
    [-PAPI_ENOEVST] = "No such EventSet available",
    [-PAPI_ENOTPRESET] = "Event in argument is not a valid preset",
    [-PAPI_ENOCNTR] = "Hardware does not support performance counters",
    [-PAPI_EMISC] = "Unknown error code",
    [-PAPI_EPERM] = "Permission level does not permit operation",
    [-PAPI_ENOINIT] = "PAPI hasn't been initialized yet",
    [-PAPI_ENOCMP] = "Component Index isn't set",
    [-PAPI_ENOSUPP] = "Not supported",
    [-PAPI_ENOIMPL] = "Not implemented",
    [-PAPI_EBUF] = "Buffer size exceeded",
    [-PAPI_EINVAL_DOM] = "EventSet domain is not supported for the operation",
    [-PAPI_EATTR] = "Invalid or missing event attributes",
    [-PAPI_ECOUNT] = "Too many events or attributes",
    [-PAPI_ECOMBO] = "Bad combination of features",
    [-PAPI_ECMP_DISABLED] = "Component containing event is disabled",
    [-PAPI_EDELAY_INIT] = "Delayed initialization component",
    [-PAPI_EMULPASS] =
        "Event exists, but cannot be counted due to multiple passes required by hardware",
};

static __thread struct {
    int code;
    char reason[PAPI_HUGE_STR_LEN];
} latest;

char *PAPI_strerror(int code)
{
    return code <= 0 && code > -PAPI_NUM_ERRORS ? (char *)texts[-code] : NULL;
}

void failure_keep(int code)
{
    latest.code = code;
    latest.reason[0] = '\0';
}

void failure_write(int code, const char *format, ...)
{
    char reason[sizeof latest.reason]; /* an argument may be the previous reason */
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    latest.code = code;
    COPY_TEXT(latest.reason, reason);
}

void failure_copy(int code, const struct tally_error *err)
{
    failure_write(code, "%s%s%s", err->message, err->hint[0] ? "; " : "", err->hint);
    errno = err->code; /* where PAPI_ESYS says to look */
}

const char *failure_reason(void)
{
    return latest.reason[0] ? latest.reason : PAPI_strerror(latest.code);
}

bool library_is_verbose(void)
{
    return getenv("PAPI_VERBOSE") != NULL;
}

void PAPI_perror(const char *message)
{
    bool has_message = message && message[0];
    say("%s%s%s%s%s", has_message ? message : "", has_message ? ": " : "",
        PAPI_strerror(latest.code), latest.reason[0] ? ": " : "", latest.reason);
}
