#include "lib/papi/presets.h"

#include "base/text.h"
#include "lib/event/presets.h"

static struct {
    struct papi_definition *definition;
    int verdict;
} defined[PAPI_END_idx];

/* The same generic event that the preset's name means to the rest of tally. */
static int define_generic(int code, struct pmu_table *pmus, struct papi_definition *definition)
{
    struct builtin preset;
    if (!builtin_find(preset_name(code), &preset))
        return fail_because(PAPI_ENOEVNT,
                            "the kernel has no generic event for it, and no known formula fits "
                            "this CPU's events; TALLY_EVENTS_DIR may add the vendor's tables");
    preset_adapt(pmus, &preset);
    struct builtin generic;
    for (size_t i = 0; builtin_at(i, &generic); i++)
        if (generic.type == preset.type && generic.config == preset.config)
            break;
    struct papi_native *native;
    TRY(native_add_generic(&generic, &native));
    TRY(native_try(native));
    *definition = (struct papi_definition){1, {{native, 1}}, ""};
    if (preset.approximates)
        definition->note =
            arena_printf(natives_arena(), "a near match: counted as %s", preset.approximates);
    return PAPI_OK;
}

/*
 * A name in lower case must come from the kernel or the vendor's tables. libpfm4 lists Arm's common
 * events even where the PMU does not implement them, and they would count 0.
 */
static int find_term(const char *name, struct papi_native **native)
{
    bool lower_case = name[0] >= 'a' && name[0] <= 'z';
    TRY(native_find(name, lower_case ? LOOKUP_OWN_NAMES : LOOKUP_QUIET, native));
    TRY(native_try(*native));
    return (*native)->on_core ? PAPI_OK : PAPI_ENOEVNT;
}

static int define_formula(const struct papi_formula *formula, struct papi_definition *definition)
{
    char text[PAPI_HUGE_STR_LEN];
    COPY_TEXT(text, formula->text);
    *definition = (struct papi_definition){.note = ""};
    int sign = 1;
    for (char *rest = text, *word; (word = strsep(&rest, " "));) {
        if (char_in(word[0], "+-")) {
            sign = word[0] == '-' ? -1 : 1;
            continue;
        }
        int weight = strchr(word, '*') ? (int)strtol(strsep(&word, "*"), NULL, 10) : 1;
        struct papi_native *native;
        TRY(find_term(word, &native));
        definition->terms[definition->count++] = (struct papi_term){native, sign * weight};
    }
    if (formula->difference)
        definition->note = arena_printf(natives_arena(), "a near match: %s", formula->difference);
    return PAPI_OK;
}

static int define(int code, struct papi_definition *definition)
{
    struct tables *tables = NULL;
    TRY(natives_tables(&tables));
    const pmu_vec *cores;
    struct tally_error err;
    if (pmu_cores(tables->pmus, &cores, &err) < 0)
        return fail_with(PAPI_ESYS, &err);
    int verdict = define_generic(code, tables->pmus, definition);
    if (verdict == PAPI_OK || failure_is_shortage(verdict))
        return verdict;
    const char *reason = arena_strdup(natives_arena(), failure_reason());

    /* If not even cycles can be counted, their reason is the one to give. */
    struct papi_native *cycles;
    TRY(native_add("perf::CYCLES", &cycles));
    int any = native_try(cycles);
    if (failure_is_shortage(any))
        return any;
    for (const struct papi_formula *formula = preset_formulas; any == PAPI_OK && formula->text;
         formula++) {
        int rc = formula->code == code ? define_formula(formula, definition) : PAPI_ENOEVNT;
        if (rc == PAPI_OK || failure_is_shortage(rc))
            return rc;
    }
    *definition = (struct papi_definition){.note = reason};
    if (any == PAPI_OK)
        return verdict;
    definition->note = after_prefix(cycles->note, "perf::CYCLES: ") ?: cycles->note;
    return any;
}

int preset_define(int code, const struct papi_definition **definition)
{
    if (!preset_name(code))
        return fail(PAPI_ENOTPRESET);
    __auto_type known = &defined[code & PAPI_PRESET_AND_MASK];
    if (!known->definition) {
        struct papi_definition found = {.note = ""};
        known->verdict = define(code, &found);
        if (failure_is_shortage(known->verdict))
            return known->verdict;
        if (found.count && !found.note[0])
            found.note = found.terms->native->note;
        if (!natives_arena()->failed)
            known->definition = arena_copy(natives_arena(), &found, sizeof found);
        if (!known->definition)
            return fail(PAPI_ENOMEM);
    }
    *definition = known->definition;
    return known->verdict < 0
               ? fail_because(known->verdict, "%s: %s", preset_name(code), known->definition->note)
               : PAPI_OK;
}
