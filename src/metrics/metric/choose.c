/* From -M, --metric and --topdown to metrics. */
#include "base/text.h"
#include "metrics/metric/library.h"

struct chooser {
    struct library library;
    const struct metric_options *options;
    struct metrics *metrics;
    struct tally_error *err;
};

/* Either a name or a group, or else the levels of top-down. */
struct wish {
    const char *word;
    int level;
};

static bool is_wished(const struct definition *definition, struct wish wish)
{
    if (wish.word)
        return text_same(definition->name, wish.word) ||
               metric_groups_have(definition->groups, wish.word);
    int level = metric_topdown_level(definition->groups);
    return level && level <= wish.level;
}

/* Takes those that the machine can compute, or those that it cannot. Returns how many it met. */
static int take(struct chooser *c, enum metric_origin origin, struct wish wish, bool available,
                bool unavailable)
{
    int met = 0;
    vec_each(definition, &c->library.definitions) {
        if (definition->origin != origin || !definition_is_public(definition) ||
            (origin != FROM_COMMAND_LINE && !is_wished(definition, wish)))
            continue;
        int picked = library_is_picked(&c->library, definition, c->err);
        TRY(picked);
        if (!picked)
            continue;
        struct metric metric;
        TRY(library_bind(&c->library, definition, !c->options->no_threshold, &metric, c->err));
        if (!(metric.unavailable ? unavailable : available))
            continue;
        metric.ungrouped |= c->options->no_group;
        if (!definition->chosen && vec_push(&c->metrics->chosen, metric) < 0)
            return error_oom(c->err);
        definition->chosen = true;
        met++;
    }
    return met;
}

static int unknown(struct chooser *c, const char *word)
{
    struct nearest nearest = {.word = word};
    vec_each(definition, &c->library.definitions) {
        if (!definition_is_public(definition))
            continue;
        nearest_offer(&nearest, definition->name);
        size_t len;
        for (const char *name, *at = definition->groups; (name = metric_groups_next(&at, &len));)
            nearest_offer(&nearest, arena_strndup(c->library.arena, name, len));
    }
    int rc = error_set(c->err, ENOENT, "unknown metric or group '%.100s'", word);
    if (strchr(word, '='))
        error_hint(c->err, "a formula goes after --metric");
    else if (c->library.tables->remark)
        error_hint(c->err, "%s", c->library.tables->remark);
    else if (nearest.best[0])
        error_hint(c->err, "did you mean '%s'?", nearest.best);
    else
        error_hint(c->err, "'tally list metric' shows them; --events-dir adds a vendor's");
    return rc;
}

/* A built-in group spans all vendors, so it gives only what the machine has, if it has any. */
static int take_word(struct chooser *c, const char *word)
{
    const struct definition *named = library_find(&c->library, word);
    if (named && named->origin == FROM_COMMAND_LINE)
        return 0;
    struct wish wish = {word};
    int met = take(c, FROM_TABLES, wish, true, true);
    met = met ? met : take(c, BUILT_IN, wish, true, false);
    met = met ? met : take(c, BUILT_IN, wish, false, true);
    return met ? met : unknown(c, word);
}

/* The built-in level 2 needs no further counter; a table's does, so it must be asked for. */
static int take_topdown(struct chooser *c)
{
    int level = (int)c->options->topdown_level;
    int met = take(c, BUILT_IN, (struct wish){.level = level ? level : 2}, true, false);
    if (met > 0 && level > 1)
        return take(c, BUILT_IN, (struct wish){"TopdownL2"}, false, true);
    met = met ? met : take(c, FROM_TABLES, (struct wish){.level = level ? level : 1}, true, true);
    /* The shares that every vendor has, each with the reason why it has no value. */
    static const char *const shares[] = {"retiring", "bad_speculation", "frontend_bound",
                                         "backend_bound"};
    for (size_t i = 0; !met && i < ARRAY_LEN(shares); i++)
        TRY(take(c, BUILT_IN, (struct wish){shares[i]}, false, true));
    return met;
}

static int take_all(struct chooser *c)
{
    if (c->options->topdown)
        TRY(take_topdown(c));
    vec_each(list, &c->options->names) {
        if (!(*list)[strspn(*list, ", ")])
            return error_set(c->err, EINVAL, "-M names no metric");
        for (const char *at = *list; *(at += strspn(at, ", ")); at += strcspn(at, ","))
            TRY(take_word(c, arena_trimmed(c->library.arena, at, strcspn(at, ","))));
    }
    return take(c, FROM_COMMAND_LINE, (struct wish){0}, true, true);
}

int metrics_choose(struct metrics *metrics, const struct metric_options *options,
                   struct tables *tables, struct event_list *events, struct tally_error *err)
{
    if (!metric_options_any(options))
        return 0;
    struct chooser c = {.options = options, .metrics = metrics, .err = err};
    int rc = library_open(&c.library, &metrics->arena, options, tables, events, err);
    rc = rc < 0 ? rc : take_all(&c);
    library_close(&c.library);
    TRY(rc);
    return metrics_add_events(metrics, events, err);
}
