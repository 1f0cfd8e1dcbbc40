/* PAPI_set_opt() and its shorthands: the process's defaults, and each event set's scope. */
#pragma once

#include "lib/papi/library.h"

enum {
    GRANULARITIES = PAPI_GRN_THR | PAPI_GRN_SYS,
    DOMAINS = PAPI_DOM_USER | PAPI_DOM_KERNEL | PAPI_DOM_SUPERVISOR,
};

struct papi_defaults {
    int domain, granularity;
    PAPI_itimer_option_t itimer; /* for polled overflows */
    PAPI_debug_option_t debug;
};

/* Call these with the library's lock held. */
const struct papi_defaults *options_defaults(void);
void options_reset(void);
