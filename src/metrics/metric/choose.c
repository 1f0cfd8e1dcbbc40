/* Chooses the metrics that -M, --metric and --topdown ask for. */
#include "base/text.h"
#include "metrics/metric/library.h"

struct metric_chooser {
    struct metric_library library;
    const struct metric_options *options;
    struct metrics *metrics;
    struct tally_error *err;
};

/* Selects metrics by a name or group, or with no `word` by top-down level. */
struct metric_query {
    const char *word;
    int level;
};

static bool matches_query(const struct metric_definition *definition, struct metric_query query)
{
    if (query.word)
        return text_same(definition->name, query.word) ||
               metric_groups_have(definition->groups, query.word);
    int level = metric_topdown_level(definition->groups);
    return level && level <= query.level;
}

/*
 * Adds the matching metrics that the machine can compute, those that it cannot, or both. Returns
 * how many matched.
 */
static int take(struct metric_chooser *c, enum metric_origin origin, struct metric_query query,
                bool available, bool unavailable)
{
    int matched = 0;
    vec_each(definition, &c->library.definitions) {
        if (definition->origin != origin || !definition_is_public(definition) ||
            (origin != FROM_COMMAND_LINE && !matches_query(definition, query)))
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
        matched++;
    }
    return matched;
}

static int unknown(struct metric_chooser *c, const char *word)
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

/*
 * A built-in group covers all vendors, so its unavailable metrics are added only if none is
 * available.
 */
static int take_word(struct metric_chooser *c, const char *word)
{
    const struct metric_definition *named = library_find(&c->library, word);
    if (named && named->origin == FROM_COMMAND_LINE)
        return 0;
    struct metric_query query = {word};
    int matched = take(c, FROM_TABLES, query, true, true);
    matched = matched ? matched : take(c, BUILT_IN, query, true, false);
    matched = matched ? matched : take(c, BUILT_IN, query, false, true);
    return matched ? matched : unknown(c, word);
}

/* The built-in level 2 needs no further counter; a table's does, so it must be asked for. */
static int take_topdown(struct metric_chooser *c)
{
    int level = (int)c->options->topdown_level;
    int matched = take(c, BUILT_IN, (struct metric_query){.level = level ? level : 2}, true, false);
    if (matched > 0 && level > 1)
        return take(c, BUILT_IN, (struct metric_query){"TopdownL2"}, false, true);
    matched = matched ? matched
                      : take(c, FROM_TABLES, (struct metric_query){.level = level ? level : 1},
                             true, true);
    /*
     * Fall back to the four shares that every vendor has, so that each can say why it has no value.
     */
    static const char *const shares[] = {"retiring", "bad_speculation", "frontend_bound",
                                         "backend_bound"};
    for (size_t i = 0; !matched && i < ARRAY_LEN(shares); i++)
        TRY(take(c, BUILT_IN, (struct metric_query){shares[i]}, false, true));
    return matched;
}

static int take_all(struct metric_chooser *c)
{
    if (c->options->topdown)
        TRY(take_topdown(c));
    vec_each(list, &c->options->names) {
        if (!(*list)[strspn(*list, ", ")])
            return error_set(c->err, EINVAL, "-M names no metric");
        for (const char *at = *list; *(at += strspn(at, ", ")); at += strcspn(at, ","))
            TRY(take_word(c, arena_trimmed(c->library.arena, at, strcspn(at, ","))));
    }
    return take(c, FROM_COMMAND_LINE, (struct metric_query){0}, true, true);
}

int metrics_choose(struct metrics *metrics, const struct metric_options *options,
                   struct tables *tables, struct event_list *events, struct tally_error *err)
{
    if (!metric_options_any(options))
        return 0;
    struct metric_chooser c = {.options = options, .metrics = metrics, .err = err};
    int rc = library_open(&c.library, &metrics->arena, options, tables, events, err);
    rc = rc < 0 ? rc : take_all(&c);
    rc = library_check(&c.library, err) ?: rc;
    library_close(&c.library);
    TRY(rc);
    return metrics_add_events(metrics, events, err);
}
