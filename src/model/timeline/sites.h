/* Names a stack by the program's own call, and not by the C library's or the kernel's insides. */
#pragma once

#include "model/profile/profile.h"

/* If a stack has signs of several kinds, the first holds: a join is also a futex. */
enum wait_kind {
    WAIT_CHILD, /* a process or a thread */
    WAIT_CONDITION,
    WAIT_DISK,
    WAIT_LOCK,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_TERMINAL,
    WAIT_TIMER,
    WAIT_POLL, /* any of several descriptors, or a timeout */
    WAIT_SIGNAL,
    WAIT_OTHER,
};

struct call_site {
    uint32_t node;       /* the stack as far as the program's call of a library or the kernel */
    enum wait_kind kind; /* if the thread blocks there */
    bool is_join;        /* the child that it waits for is a thread */
};

struct call_site call_site_of(const struct profile *profile, uint32_t node);
const char *wait_kind_name(enum wait_kind kind);
/* Whether it is a function of the C library that only starts a program or a thread. */
bool location_is_startup(const struct location_info *location);
/* The name that a program calls, for a function that the C library jumps to; or NULL. */
const char *location_public_name(const struct location_info *location);
/* Whether it is the kernel, a mark, or a language's standard library. */
bool location_is_system(const struct location_info *location);
