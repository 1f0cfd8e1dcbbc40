/* The CPU's identity, topology, caches and clock rate, read on first use. */
#pragma once

#include "lib/papi/library.h"

/* The highest clock rate, or 0 if it is unknown. Only the first call takes the lock. */
int hardware_mhz(void);
