/* The limits of this library; docs/limits.md has them too. */
#pragma once

enum {
    LIMIT_PAPI_SETS = 65536,
    LIMIT_PAPI_EVENTS = 384, /* in one set; PAPI's own figure, by which programs size arrays */
    LIMIT_PAPI_REGION_DEPTH = 1024,
};
