#include "lib/papi/events.h"

#include "lib/papi/component.h"

int event_define(int code, struct papi_definition *definition)
{
    TRY(component_check_events());
    if (IS_PRESET(code)) {
        const struct papi_definition *preset = NULL;
        TRY(preset_define(code, &preset));
        *definition = *preset;
        return PAPI_OK;
    }
    const struct papi_native *native = native_of(code);
    if (!native)
        return fail(PAPI_ENOEVNT);
    *definition = (struct papi_definition){1, {{native, 1}}, ""};
    return PAPI_OK;
}

int PAPI_event_name_to_code(const char *in, int *out)
{
    if (!in || !out || !in[0])
        return fail(PAPI_EINVAL);
    TRY(library_check());
    if (strnlen(in, PAPI_HUGE_STR_LEN) == PAPI_HUGE_STR_LEN)
        return fail_because(PAPI_EINVAL, "a name may have %d bytes", PAPI_HUGE_STR_LEN - 1);
    int preset = preset_named(in);
    if (preset) {
        *out = preset;
        return PAPI_OK;
    }
    LOCKED;
    struct papi_native *native;
    TRY(component_check_events());
    TRY(native_find(in, library_is_verbose() ? LOOKUP_FULL : LOOKUP_QUIET, &native));
    *out = native->code;
    return PAPI_OK;
}

int PAPI_event_code_to_name(int code, char *out)
{
    if (!out)
        return fail(PAPI_EINVAL);
    LOCKED;
    const struct papi_native *native = native_of(code);
    const char *name = native ? native->name : preset_name(code);
    if (!name)
        return fail(IS_PRESET(code) ? PAPI_ENOTPRESET : PAPI_ENOEVNT);
    if (strlen(name) >= PAPI_MAX_STR_LEN)
        return fail_because(PAPI_EBUF, "the name is too long; PAPI_get_event_info gives it");
    memcpy(out, name, strlen(name) + 1);
    return PAPI_OK;
}

int PAPI_query_event(int code)
{
    LOCKED;
    struct papi_definition definition;
    TRY(library_check());
    TRY(event_define(code, &definition));
    return IS_PRESET(code) ? PAPI_OK : native_try(native_of(code));
}

int PAPI_query_named_event(const char *name)
{
    int code = 0;
    TRY(PAPI_event_name_to_code(name, &code));
    return PAPI_query_event(code);
}

int PAPI_get_event_component(int code)
{
    LOCKED;
    return preset_name(code) || native_of(code) ? COMPONENT_EVENTS : fail(PAPI_ENOEVNT);
}

/* The formula in PAPI's notation, in which "N0|N1|2|*|+|" is N0 + 2 * N1. */
static void describe_formula(const struct papi_definition *definition, PAPI_event_info_t *info)
{
    GUARD(buf_fini) struct buf postfix = BUF_IN(info->postfix);
    bool adds = true;
    bool subtracts = true;
    for (size_t i = 0; i < definition->count; i++) {
        const struct papi_term *term = &definition->terms[i];
        info->code[i] = (unsigned)term->native->code;
        COPY_TEXT(info->name[i], term->native->name);
        adds &= term->weight == 1;
        subtracts &= term->weight == (i ? -1 : 1);
        buf_printf(&postfix, "N%zu|", i);
        if (abs(term->weight) != 1)
            buf_printf(&postfix, "%d|*|", abs(term->weight));
        if (i)
            buf_puts(&postfix, term->weight < 0 ? "-|" : "+|");
    }
    info->count = (unsigned)definition->count;
    COPY_TEXT(info->derived, !definition_is_derived(definition) ? "NOT_DERIVED"
                             : adds                             ? "DERIVED_ADD"
                             : subtracts                        ? "DERIVED_SUB"
                                                                : "DERIVED_POSTFIX");
    if (adds || subtracts)
        info->postfix[0] = '\0';
}

static int describe_preset(int code, PAPI_event_info_t *info)
{
    static const struct papi_definition disabled = {.note = "the component is disabled"};
    const struct papi_definition *definition = &disabled;
    int verdict = component_check_events() ?: preset_define(code, &definition);
    if (failure_is_shortage(verdict))
        return verdict;
    preset_describe(code, info);
    describe_formula(definition, info);
    COPY_TEXT(info->note, definition->note);
    return PAPI_OK;
}

static int describe_native(struct papi_native *native, PAPI_event_info_t *info)
{
    int verdict = native_try(native);
    if (failure_is_shortage(verdict))
        return verdict;
    COPY_TEXT(info->symbol, native->name);
    COPY_TEXT(info->short_descr, native->description);
    COPY_TEXT(info->long_descr, native->description);
    COPY_TEXT(info->units, native->unit);
    COPY_TEXT(info->note, native->note);
    info->location = native->system_wide ? PAPI_LOCATION_UNCORE : PAPI_LOCATION_CORE;
    info->value_type = native->snapshot ? PAPI_VALUETYPE_ABSOLUTE : PAPI_VALUETYPE_RUNNING_SUM;
    return PAPI_OK;
}

int PAPI_get_event_info(int code, PAPI_event_info_t *info)
{
    if (!info)
        return fail(PAPI_EINVAL);
    LOCKED;
    struct papi_native *native = native_of(code);
    if (!native && !preset_name(code))
        return fail(IS_NATIVE(code) ? PAPI_ENOEVNT : PAPI_ENOTPRESET);
    memset(info, 0, sizeof *info);
    info->event_code = (unsigned)code;
    return native ? describe_native(native, info) : describe_preset(code, info);
}

/* Whether PAPI_enum_event() stops at the preset: 1, 0 or a shortage. */
static int preset_is_chosen(int code, int modifier)
{
    if (modifier == PAPI_ENUM_EVENTS)
        return 1;
    if (modifier == PAPI_PRESET_ENUM_AVAIL) {
        int verdict = PAPI_query_event(code);
        return failure_is_shortage(verdict) ? verdict : verdict == PAPI_OK;
    }
    PAPI_event_info_t info;
    preset_describe(code, &info);
    return (int)(info.event_type >> modifier & 1);
}

static int next_preset(int *code, int modifier)
{
    if (modifier == PAPI_ENUM_FIRST) {
        *code = PAPI_PRESET_MASK;
        return PAPI_OK;
    }
    if (modifier < 0 || modifier > PAPI_PRESET_ENUM_FP)
        return fail(PAPI_EINVAL);
    for (int next = *code + 1; preset_name(next); next++) {
        int chosen = preset_is_chosen(next, modifier);
        TRY(chosen);
        if (chosen) {
            *code = next;
            return PAPI_OK;
        }
    }
    return fail(PAPI_ENOEVNT);
}

static int next_native(int *code, int modifier)
{
    int next = 0;
    int count = 0;
    TRY(component_check_events());
    TRY(natives_list(&next, &count));
    if (modifier != PAPI_ENUM_FIRST) {
        if (modifier != PAPI_ENUM_EVENTS && modifier != PAPI_NTV_ENUM_UMASKS)
            return fail(PAPI_ENOIMPL);
        const struct papi_native *native = native_of(*code);
        next = !native ? 0 : modifier == PAPI_ENUM_EVENTS ? native->next : native->next_mask;
    }
    if (!next)
        return fail(PAPI_ENOEVNT);
    *code = next;
    return PAPI_OK;
}

int PAPI_enum_cmp_event(int *code, int modifier, int component)
{
    if (!code)
        return fail(PAPI_EINVAL);
    TRY(component_check(component));
    LOCKED;
    if (IS_PRESET(*code))
        return next_preset(code, modifier);
    if (IS_NATIVE(*code) && component == COMPONENT_EVENTS)
        return next_native(code, modifier);
    return fail(*code & PAPI_NATIVE_MASK ? PAPI_ENOEVNT : PAPI_EINVAL);
}

int PAPI_enum_event(int *code, int modifier)
{
    return PAPI_enum_cmp_event(code, modifier, COMPONENT_EVENTS);
}
