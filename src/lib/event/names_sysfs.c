/* Names that sysfs defines: pmu/terms/, pmu::event, bare aliases, and energy through powercap. */
#include "base/scratch.h"
#include "base/text.h"
#include "lib/event/encode.h"
#include "lib/event/resolver.h"

/* Spells the terms for a row that names the PMU too. */
static const char *spell_terms(struct arena *arena, const struct event_term *terms, size_t count)
{
    GUARD(buf_fini) struct buf text = {0};
    for (size_t i = 0; i < count; i++) {
        buf_join(&text, ",", terms[i].name.text);
        if (terms[i].value.text)
            buf_printf(&text, "=%s", terms[i].value.text);
    }
    arena->failed |= text.failed;
    return arena_strdup(arena, buf_text(&text));
}

/* Says where an event is counted, if its name has no PMU and only some kinds of core have it. */
static const char *describe_coverage(struct resolver *r, const char *name)
{
    const struct pmu_table *pmus = &r->list->pmus;
    if (!streq(name, r->spec->words[0].text) || !pmu_is_hybrid(pmus, r->parts.items[0].pmu) ||
        r->parts.len >= pmus->cores.len)
        return NULL;
    SCRATCH_BUF(kinds, r->list->arena.failed);
    vec_each(part, &r->parts)
        buf_join(&kinds, " and ", part->pmu->name);
    return arena_printf(&r->list->arena,
                        "%s is counted only on %s, since the other cores lack the event", name,
                        buf_text(&kinds));
}

/* Emits one event over all the PMUs that accept the terms. It is enough that one does. */
static int emit_terms(struct resolver *r, const pmu_vec *pmus, const struct event_term *terms,
                      size_t count, size_t name_words)
{
    int refusal = 0;
    vec_each(pmu, pmus) {
        struct event_part part;
        struct tally_error cause;
        int rc = encode_terms(&r->list->pmus, *pmu, terms, count, &part, &cause);
        if (rc == 0) {
            TRY(resolver_add_part(r, part));
            continue;
        }
        if (r->err && (!refusal || rc != -ENOENT))
            *r->err = cause;
        /* An instance may be skipped only if it lacks the name. */
        if (rc != -ENOENT)
            return rc;
        refusal = rc;
    }
    if (!r->parts.len)
        return refusal;
    struct resolved_event draft = {.term = spell_terms(&r->list->arena, terms, count)};
    if (count)
        draft.caveat = describe_coverage(r, terms[0].name.text);
    if (r->parts.items[0].attr.f.type == PERF_TYPE_TRACEPOINT)
        draft.level = LEVEL_KERNEL;
    return resolver_emit(r, name_words, draft);
}

int resolve_pmu_slashes(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    if (!spec->has_slashes || spec->word_count > 1)
        return 0;
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    TRY(pmu_match(&r->list->pmus, spec->words[0].text, &pmus, r->err));
    return pmus.len ? emit_terms(r, &pmus, spec->terms, spec->term_count, 1) : 0;
}

/* Appends the PMUs that the first word matches, if one of them has the second as an event. */
static int match_pmu_event(struct resolver *r, pmu_vec *pmus, struct tally_error *err)
{
    TRY(pmu_match(&r->list->pmus, r->spec->words[0].text, pmus, err));
    struct builtin builtin;
    struct pmu_alias alias;
    const char *name = r->spec->words[1].text;
    vec_each(pmu, pmus)
        if (pmu_find_event(&r->list->pmus, (*pmu)->name, name) ||
            ((*pmu)->kind == PMU_CORE && builtin_find(name, &builtin)) ||
            pmu_find_alias(&r->list->pmus, *pmu, name, &alias, NULL))
            return 0;
    pmus->len = 0;
    return 0;
}

bool resolver_names_pmu_event(struct resolver *r)
{
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    return pmu_table_keep(&r->list->pmus, match_pmu_event(r, &pmus, NULL)) == 0 && pmus.len;
}

/* "umask=1" or "edge", as a word between colons. */
static struct event_term term_of_word(struct arena *arena, struct event_word word)
{
    size_t len = strcspn(word.text, "=");
    if (!word.text[len])
        return (struct event_term){.name = word};
    return (struct event_term){{arena_strndup(arena, word.text, len), word.start, len},
                               {word.text + len + 1, word.start + len + 1, word.len - len - 1}};
}

/* Emits words[alias], with the words and the terms that follow it. */
static int emit_alias(struct resolver *r, const pmu_vec *pmus, size_t alias)
{
    const struct event_spec *spec = r->spec;
    struct event_term terms[LIMIT_EVENT_WORDS + LIMIT_EVENT_TERMS];
    size_t count = 0;
    size_t word = alias;
    do
        terms[count++] = term_of_word(&r->list->arena, spec->words[word++]);
    while (!resolver_modifiers_from(r, word));
    for (size_t i = 0; i < spec->term_count; i++)
        terms[count++] = spec->terms[i];
    return emit_terms(r, pmus, terms, count, word);
}

int resolve_pmu_colons(struct resolver *r)
{
    if (r->spec->word_count < 2)
        return 0;
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    TRY(match_pmu_event(r, &pmus, r->err));
    return pmus.len ? emit_alias(r, &pmus, 1) : 0;
}

int resolve_pmu_alias(struct resolver *r)
{
    if (r->spec->double_colon || !resolver_modifiers_from(r, 1))
        return 0;
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    TRY(pmu_with_event(&r->list->pmus, r->spec->words[0].text, &pmus, r->err));
    return pmus.len ? emit_alias(r, &pmus, 0) : 0;
}

int resolve_table(struct resolver *r)
{
    if (r->spec->double_colon || !resolver_modifiers_from(r, 1))
        return 0;
    const char *name = r->spec->words[0].text;
    struct pmu_alias alias;
    int known = pmu_find_alias(&r->list->pmus, NULL, name, &alias, r->err);
    if (known <= 0)
        return known;
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    TRY(pmu_with_alias(&r->list->pmus, name, &pmus, r->err));
    if (pmus.len)
        return emit_alias(r, &pmus, 0);
    struct tally_error cause;
    error_write(&cause, ENOENT, "this machine shows no %s PMU for it", alias.family);
    error_hint(&cause, "'tally doctor' says what it has");
    return resolver_emit_absent(r, 1, &cause);
}

/* The event that the spec asks of the power PMU, in any spelling; or NULL. */
static const char *energy_name(const struct event_spec *spec, size_t *name_words)
{
    *name_words = 1;
    if (!text_same(spec->words[0].text, "power"))
        return spec->double_colon ? NULL : spec->words[0].text;
    if (spec->word_count > 1) {
        *name_words = 2;
        return spec->words[1].text;
    }
    const char *name = NULL;
    for (size_t i = 0; i < spec->term_count; i++) {
        if (encode_is_common(&spec->terms[i]))
            continue;
        if (name)
            return NULL;
        name = spec->terms[i].name.text;
    }
    return name;
}

static int add_zone(struct resolver *r, const struct powercap_zone *zone)
{
    struct arena *arena = &r->list->arena;
    struct pmu pmu = {.name = zone->name, .kind = PMU_SYSTEM};
    struct event_part part = event_part_of(&pmu);
    part.pmu = arena_copy(arena, &pmu, sizeof pmu);
    part.zone = arena_copy(arena, zone, sizeof *zone);
    part.scale = 1e-6;
    part.unit = "Joules";
    return part.pmu && part.zone ? resolver_add_part(r, part) : error_oom(r->err);
}

int resolve_energy(struct resolver *r)
{
    size_t name_words;
    const char *name = energy_name(r->spec, &name_words);
    if (!name || !text_after(name, "energy-") || pmu_table_has(&r->list->pmus, "power"))
        return 0;
    GUARD(powercap_vec_fini) powercap_vec zones = {0};
    TRY(powercap_list(&r->list->arena, &zones, r->err));
    struct nearest nearest = {.word = name};
    vec_each(zone, &zones) {
        nearest_offer(&nearest, zone->event);
        if (text_same(zone->event, name))
            TRY(add_zone(r, zone));
    }
    if (r->parts.len)
        return resolver_emit(r, name_words,
                             (struct resolved_event){.source = SOURCE_POWERCAP, .term = name});
    if (zones.len) {
        int rc =
            word_error(r->err, r->spec->whole, ENOENT, "powercap has no zone for '%.100s'", name);
        error_hint(r->err, "did you mean '%s'?",
                   nearest.best[0] ? nearest.best : zones.items[0].event);
        return rc;
    }
    struct tally_error cause;
    error_write(&cause, ENOENT, "this machine has neither a power PMU nor RAPL zones in powercap");
    error_hint(&cause, "on bare metal: sudo modprobe rapl");
    return resolver_emit_absent(r, name_words, &cause);
}
