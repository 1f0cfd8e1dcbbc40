/* An event's attributes as perf prints them. */
#pragma once

#include "base/buf.h"
#include "sys/perf.h"

/* Writes each field that is not 0 as its name, `equals` and its value, with commas between them. */
void attr_describe(const union perf_attr *attr, const char *equals, struct buf *out);
