#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(struct tally_error *err, int code, const char *format, ...)
{
    if (!err)
        return;
    char message[sizeof err->message]; /* the arguments may point into *err */
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    memcpy(err->message, message, strlen(message) + 1);
    err->code = code;
    err->column = 0;
    err->length = 0;
    err->hint[0] = '\0';
}

void error_hint(struct tally_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
}

void error_locate(struct tally_error *err, size_t start, size_t length)
{
    if (!err)
        return;
    err->column = (int)start + 1;
    err->length = length ? (int)length : 1;
}

int error_shortage(struct tally_error *err, int code)
{
    if (code == ENOMEM)
        return error_oom(err);
    return error_set_hint(err, code, code == EMFILE ? "raise the limit with 'ulimit -n'" : "",
                          "%s, so any results may be incomplete",
                          code == EIO ? "a file gave an input/output error"
                                      : "too many open files");
}
