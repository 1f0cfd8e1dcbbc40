/* The event sets that the library makes for a thread's regions and rates. */
#pragma once

#include "lib/papi/library.h"

/* Zeroed, it has no set. A shutdown or a fork takes its set away. */
struct papi_own_set {
    int handle;
    uint64_t serial; /* tells its set from a later one with the same handle */
};

int own_set_create(struct papi_own_set *own);
bool own_set_is_running(const struct papi_own_set *own);
void own_set_destroy(struct papi_own_set *own);
