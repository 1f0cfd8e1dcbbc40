/* PAPI's presets, and what each stands for on this machine. */
#pragma once

#include "lib/papi/natives.h"

/* An event as a sum of native events. */
struct papi_definition {
    size_t count; /* 0 if it cannot be counted */
    struct papi_term {
        const struct papi_native *native;
        int weight;
    } terms[PAPI_MAX_INFO_TERMS];
    const char *note; /* why it cannot; or how it differs from what its name says */
};

static inline bool definition_is_derived(const struct papi_definition *definition)
{
    return definition->count > 1 || (definition->count && definition->terms->weight != 1);
}

/*
 * Tries the preset's formulas on first use, with the library's lock held. Returns PAPI_OK if it can
 * be counted. Except after a shortage, it sets *definition in either case.
 */
int preset_define(int code, const struct papi_definition **definition);

/* From preset_names.c. */

/* NULL if no preset has that code. */
const char *preset_name(int code);
/* 0 if no preset has that name. */
int preset_named(const char *name);
/* Fills the symbol, the descriptions and the categories. */
void preset_describe(int code, PAPI_event_info_t *info);

/* From preset_formulas.c. */

struct papi_formula {
    int code;
    const char *text;       /* such as "A + 2*B - C" */
    const char *difference; /* NULL if it has the preset's meaning */
};

/* In order of preference. The last has no text. */
extern const struct papi_formula preset_formulas[];
