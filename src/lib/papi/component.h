/* The two components: one has every event, uncore ones too, and the other describes the CPU. */
#pragma once

#include "lib/papi/library.h"

enum {
    COMPONENT_EVENTS,
    COMPONENT_DEVICES,
    COMPONENTS
};

/* PAPI_ENOCMP if no component has that index. */
int component_check(int component);
/* PAPI_ECMP_DISABLED if the program has disabled the events' component. */
int component_check_events(void);
/* The domains that this user may count, or a shortage. It needs the library's lock. */
int component_domains(void);
