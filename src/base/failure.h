/*
 * For work that goes on without what it could not get, such as a symbol or a debug file. Its owner
 * keeps one errno, 0 at first, and checks it at the end, so that a shortage never passes for an
 * absence.
 */
#pragma once

#include "base/error.h"

/* Keeps the errno if it is the first shortage or disk error. Any other is an ordinary absence. */
static inline void failure_keep(int *failure, int code)
{
    if (!*failure && (error_is_shortage(code) || code == EIO))
        *failure = code;
}
