/* One JSON file in the shape of the kernel's pmu-events: a list of events and metrics. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct json_t;

struct sheet {
    const char *path, *text;
    struct json_t *root;
};

struct sheet_entry {
    const struct sheet *sheet;
    size_t index;
    const struct sheet_entry *standard; /* what its ArchStdEvent names, or NULL */
    const char *core; /* on a machine with several CPU models, the PMU of this one; else NULL */
    bool for_perf;    /* it is under a mapfile.csv, so its formulas expect unscaled counts */
};

/* Reads a regular file of bounded size, without its byte order mark. */
int sheet_read_text(const char *path, struct arena *arena, const char **text,
                    struct tally_error *err);
/* The path and the text must outlive the sheet. Call sheet_fini() even on failure. */
int sheet_parse(struct sheet *sheet, const char *path, const char *text, struct tally_error *err);
void sheet_fini(struct sheet *sheet);

size_t sheet_length(const struct sheet *sheet);
/* What metricgroups.json says of a group, or NULL. */
const char *sheet_describe_group(const struct sheet *sheet, const char *group);

/* The entry's value, else its standard entry's, else "". */
const char *sheet_text(const struct sheet_entry *entry, const char *key);
/* Splits a ScaleUnit such as "100%". */
int sheet_scale(const struct sheet_entry *entry, double *scale, const char **unit,
                struct tally_error *err);
/* "file:line:column" of a byte of the key's value, or of the entry if it has no such key. */
const char *sheet_locate(const struct sheet_entry *entry, const char *key, size_t offset,
                         struct arena *arena);
/* Fills the error, led by the place of the key's value, and returns -EBADMSG. */
int sheet_error(const struct sheet_entry *entry, const char *key, struct tally_error *err,
                const char *format, ...) PRINTF_LIKE(4, 5);
