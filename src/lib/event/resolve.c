/* Asks each source of event names in turn, cheapest first. */
#include "base/text.h"
#include "lib/event/presets.h"
#include "lib/event/resolver.h"

static int resolve_builtin(struct resolver *r)
{
    const char *name = r->spec->words[0].text;
    struct builtin builtin;
    if (r->spec->double_colon || !builtin_find(name, &builtin) || !resolver_modifiers_from(r, 1))
        return 0;
    preset_adapt(&r->list->pmus, &builtin);
    TRY(resolver_add_builtin(r, &builtin));
    struct resolved_event draft = {.source = builtin.source};
    if (builtin.approximates)
        draft.caveat =
            arena_printf(&r->list->arena, "%s has no exact generic event; it is counted as %s",
                         builtin.name, builtin.approximates);
    if (!r->spec->has_slashes)
        draft.term = name;
    return resolver_emit(r, 1, draft);
}

/* "a:b" may be a PMU's event, a tracepoint, or an event with modifiers. It must be only one. */
static int refuse_ambiguity(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    if (spec->double_colon || spec->word_count < 2)
        return 0;
    const char *first = spec->words[0].text;
    const char *second = spec->words[1].text;
    struct builtin builtin;
    bool with_modifiers = resolver_modifiers_from(r, 1);
    bool is_builtin = with_modifiers && builtin_find(first, &builtin);
    if ((is_builtin && !pmu_table_has(&r->list->pmus, first)) || !resolver_names_pmu_event(r))
        return 0;

    GUARD(pmu_vec_fini) pmu_vec owners = {0};
    if (with_modifiers && !is_builtin)
        TRY(pmu_with_event(&r->list->pmus, first, &owners, r->err));
    bool is_event = is_builtin || owners.len;
    if (!is_event && !resolver_names_tracepoint(r))
        return 0;
    int rc = word_error(r->err, spec->whole, EINVAL,
                        "'%.200s' could be an event of the PMU '%.100s' or %s", spec->whole.text,
                        first, is_event ? "an event with modifiers" : "a tracepoint");
    if (is_event)
        error_hint(r->err, "write %s::%s for the one, or {%s}:%s for the other", first, second,
                   first, second);
    else
        error_hint(r->err, "write %s::%s for the one, or tracepoint::%s:%s for the other", first,
                   second, first, second);
    return rc;
}

int resolve_spec(struct event_list *list, const struct event_spec *spec, struct tally_error *err)
{
    struct resolver r = {.list = list, .spec = spec, .err = err};
    int rc = resolve_probe(&r);
    rc = rc ? rc : refuse_ambiguity(&r);
    rc = rc ? rc : resolve_builtin(&r);
    rc = rc ? rc : resolve_pmu_slashes(&r);
    rc = rc ? rc : resolve_pmu_colons(&r);
    rc = rc ? rc : resolve_pmu_alias(&r);
    rc = rc ? rc : resolve_energy(&r);
    rc = rc ? rc : resolve_table(&r);
    rc = rc ? rc : resolve_tracepoint(&r);
    if (!rc && list->effort != LOOKUP_OWN_NAMES)
        rc = resolve_vendor(&r);
    if (!rc && list->effort != LOOKUP_FULL)
        rc = error_set(err, ENOENT, "this machine has no event '%.200s'", spec->whole.text);
    rc = rc ? rc : resolve_unknown(&r);
    vec_fini(&r.parts);
    return rc < 0 ? rc : 0;
}
