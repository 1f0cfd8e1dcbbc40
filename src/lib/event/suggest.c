/* The error for a name that no source knows, with the nearest name that one does. */
#include "base/text.h"
#include "lib/event/resolver.h"
#include "lib/event/tracepoint.h"
#include "lib/event/vendor.h"

static void offer_all(struct nearest *nearest, const string_vec *names)
{
    vec_each(name, names)
        nearest_offer(nearest, *name);
}

static void offer_pmu_events(struct resolver *r, const char *pmu, struct nearest *nearest)
{
    GUARD(string_vec_fini) string_vec names = {0};
    pmu_table_keep(&r->list->pmus, pmu_list_events(pmu, &r->list->arena, &names));
    offer_all(nearest, &names);
}

static int offer_vendor_event(void *nearest, const struct vendor_event *event)
{
    if (!event->umask)
        nearest_offer(nearest, event->name);
    return 0;
}

static void offer_events(struct resolver *r, struct nearest *nearest)
{
    struct builtin builtin;
    for (size_t i = 0; builtin_at(i, &builtin); i++) {
        nearest_offer(nearest, builtin.name);
        nearest_offer(nearest, builtin.alias);
    }
    const string_vec *pmus = pmu_names(&r->list->pmus);
    vec_each(pmu, pmus)
        offer_pmu_events(r, *pmu, nearest);
    if (r->list->pmus.aliases)
        r->list->pmus.aliases->offer(r->list->pmus.aliases, nearest);
    vendor_each(offer_vendor_event, nearest);
}

static void offer_tracepoints(struct resolver *r, struct nearest *nearest)
{
    GUARD(string_vec_fini) string_vec names = {0};
    if (r->list->tracefs >= 0)
        pmu_table_keep(&r->list->pmus,
                       tracepoint_list(r->list->tracefs, "*", "*", &r->list->arena, &names));
    offer_all(nearest, &names);
}

static int unknown(struct resolver *r, const char *what, struct event_word word,
                   const struct nearest *nearest)
{
    int rc = word_error(r->err, word, ENOENT, "%s '%.200s'", what, word.text);
    const char *no_vendor_names = vendor_unavailable();
    struct alias_source *tables = r->list->pmus.aliases;
    const char *no_table = tables ? tables->offer(tables, &(struct nearest){.word = ""}) : NULL;
    /* Presets are a letter apart, so the nearest one would count something else. */
    if (text_after(word.text, "PAPI_"))
        error_hint(r->err,
                   "only presets with a generic meaning exist; 'tally list PAPI' shows them");
    else if (nearest->best[0])
        error_hint(r->err, "did you mean '%s'?", nearest->best);
    else if (no_table)
        error_hint(r->err, "%s", no_table);
    else if (no_vendor_names && !r->spec->has_slashes)
        error_hint(r->err, "'tally list' shows what exists; vendors' names do not, because %s",
                   no_vendor_names);
    else
        error_hint(r->err, "'tally list' shows what exists");
    return rc;
}

/* "cpu" is the name that people know, but only an x86 with one kind of core uses it. */
static int no_pmu_named_cpu(struct resolver *r)
{
    const pmu_vec *cores;
    TRY(pmu_cores(&r->list->pmus, &cores, r->err));
    GUARD(buf_fini) struct buf names = {0};
    vec_each(core, cores)
        buf_join(&names, " or ", (*core)->name);
    if (names.failed)
        return error_oom(r->err);
    int rc = word_error(r->err, r->spec->words[0], ENOENT, "unknown PMU 'cpu'");
    if (cores->items[0]->absent)
        error_hint(r->err, "this machine shows no hardware PMU; 'tally doctor' says why");
    else
        error_hint(r->err, "here the CPU's PMU is named %s", buf_text(&names));
    return rc;
}

static int unknown_pmu(struct resolver *r)
{
    if (streq(r->spec->words[0].text, "cpu"))
        return no_pmu_named_cpu(r);
    struct nearest nearest = {.word = r->spec->words[0].text};
    offer_all(&nearest, pmu_names(&r->list->pmus));
    if (nearest.best[0] && text_after(nearest.best, nearest.word) && r->err) {
        int rc = unknown(r, "unknown PMU", r->spec->words[0], &nearest);
        error_hint(r->err, "did you mean '%s', or the glob '%s*'?", nearest.best, nearest.word);
        return rc;
    }
    return unknown(r, "unknown PMU", r->spec->words[0], &nearest);
}

static int unknown_pmu_event(struct resolver *r, const pmu_vec *pmus)
{
    struct nearest nearest = {.word = r->spec->words[1].text};
    vec_each(pmu, pmus)
        offer_pmu_events(r, (*pmu)->name, &nearest);
    const char *what =
        arena_printf(&r->list->arena, "the PMU %s has no event", pmus->items[0]->name);
    return unknown(r, what, r->spec->words[1], &nearest);
}

/* For "first:second" where the second word is no modifier. */
static int unknown_pair(struct resolver *r, const pmu_vec *pmus)
{
    const struct event_spec *spec = r->spec;
    const struct event_word *last = &spec->words[spec->double_colon ? 2 : 1];
    struct event_word pair = {.start = last[-1].start,
                              .len = last->start + last->len - last[-1].start};
    pair.text = arena_printf(&r->list->arena, "%s:%s", last[-1].text, last->text);
    struct nearest nearest = {.word = pair.text};
    if (text_has_glob(pair.text))
        return unknown(r, "no tracepoint matches", pair, &nearest);
    offer_tracepoints(r, &nearest);
    if (!nearest.best[0] && pmus->len && !spec->double_colon)
        return unknown_pmu_event(r, pmus);
    return unknown(r, "unknown event or tracepoint", pair, &nearest);
}

int resolve_unknown(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    const char *first = spec->words[0].text;
    GUARD(pmu_vec_fini) pmu_vec pmus = {0};
    struct builtin builtin;
    if (!spec->double_colon && spec->word_count > 1) {
        TRY(pmu_with_event(&r->list->pmus, first, &pmus, r->err));
        struct modifiers modifiers = {0};
        for (size_t i = 1; (pmus.len || builtin_find(first, &builtin)) && i < spec->word_count; i++)
            TRY(modifiers_add(&modifiers, spec->words[i], r->err));
        pmus.len = 0;
    }
    TRY(pmu_match(&r->list->pmus, first, &pmus, r->err));

    if (spec->double_colon && spec->word_count > 2 && text_same(first, "tracepoint"))
        return unknown_pair(r, &pmus);
    if (spec->double_colon && pmus.len)
        return unknown_pmu_event(r, &pmus);
    if (spec->double_colon) {
        /* libpfm4's PMUs have names of their own, so the fault may be in either word. */
        struct nearest nearest = {.word = spec->words[1].text};
        vendor_each(offer_vendor_event, &nearest);
        if (nearest.best[0] && nearest.distance)
            return unknown(r, "unknown event", spec->words[1], &nearest);
        return unknown_pmu(r);
    }
    if (spec->has_slashes && spec->word_count == 1)
        return unknown_pmu(r);
    if (!resolver_modifiers_from(r, 1))
        return unknown_pair(r, &pmus);
    struct nearest nearest = {.word = first};
    offer_events(r, &nearest);
    return unknown(r, "unknown event", spec->words[0], &nearest);
}
