/* A file in a PMU's format/ folder: which bits of which config word a term fills. */
#pragma once

#include "lib/event/pmu.h"
#include "sys/perf.h"

struct pmu_format {
    unsigned config; /* 0 for config, 1 for config1 ... */
    uint64_t mask;
};

/* "config1:0-7,32-35" */
bool format_parse(const char *text, struct pmu_format *format);
/* -ENOENT, with no message, if the PMU has no such term. */
int format_read(const char *pmu, const char *term, struct pmu_format *format,
                struct tally_error *err);
/* It fails only on a shortage. */
int format_list(const char *pmu, struct arena *arena, string_vec *terms);

unsigned format_width(struct pmu_format format);
uint64_t format_largest(struct pmu_format format);
/* Replaces the term's bits; the value fills them from the lowest up. */
void format_put(struct pmu_format format, uint64_t value, union perf_attr *attr);
uint64_t format_get(struct pmu_format format, const union perf_attr *attr);
