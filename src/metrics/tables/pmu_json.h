/* One JSON file in the shape of the kernel's pmu-events: a list of events and metrics. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct json_t;

struct pmu_json {
    const char *path, *text;
    struct json_t *root;
};

struct pmu_json_entry {
    const struct pmu_json *json_file;
    size_t index;
    const struct pmu_json_entry *standard; /* the entry that its ArchStdEvent names, or NULL */
    const char *core; /* the core PMU that it applies to, if the machine has several CPU models;
                         else NULL */
    bool for_perf;    /* it is under a mapfile.csv, so its formulas expect unscaled counts */
};

/* Reads a regular file of bounded size, without its byte order mark. */
int pmu_json_read_text(const char *path, struct arena *arena, const char **text,
                       struct tally_error *err);
/* The path and the text must outlive the struct. Call pmu_json_fini() even on failure. */
int pmu_json_parse(struct pmu_json *json_file, const char *path, const char *text,
                   struct tally_error *err);
void pmu_json_fini(struct pmu_json *json_file);

size_t pmu_json_length(const struct pmu_json *json_file);
/* A group's description from metricgroups.json, or NULL. */
const char *pmu_json_describe_group(const struct pmu_json *json_file, const char *group);

/* The key's value in the entry, or else in its standard entry, or else "". */
const char *pmu_json_text(const struct pmu_json_entry *entry, const char *key);
/* Splits a ScaleUnit such as "100%". */
int pmu_json_scale(const struct pmu_json_entry *entry, double *scale, const char **unit,
                   struct tally_error *err);
/* "file:line:column" of a byte of the key's value, or of the entry if it has no such key. */
const char *pmu_json_locate(const struct pmu_json_entry *entry, const char *key, size_t offset,
                            struct arena *arena);
/* Fills the error, prefixed with the location of the key's value, and returns -EBADMSG. */
int pmu_json_error(const struct pmu_json_entry *entry, const char *key, struct tally_error *err,
                   const char *format, ...) PRINTF_LIKE(4, 5);
