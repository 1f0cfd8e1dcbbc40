/* Presets and native events alike, by name and by code. */
#pragma once

#include "lib/papi/presets.h"

/* With the library's lock held. A native event is its own single term, and is not tried. */
int event_define(int code, struct papi_definition *definition);
