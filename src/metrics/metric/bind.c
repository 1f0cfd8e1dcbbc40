/*
 * Binding turns a definition into a self-contained formula: it expands other metrics and folds
 * constants.
 */
#include <math.h>

#include "base/text.h"
#include "lib/counter/diagnose.h"
#include "metrics/metric/library.h"
#include "sys/holders.h"

/* A binding ends with this when the machine lacks something; `missing_reason` says what. */
#define UNAVAILABLE (-ENODATA)

struct formula_binder {
    struct metric_library *library; /* NULL while restoring */
    struct arena *arena;
    struct tally_error *err;
    VEC(struct metric_input) inputs;
    size_t depth, nodes;
    const char *missing_reason;
};

/* The definition and formula that a node comes from, and the chain of metrics that led there. */
struct formula_site {
    struct metric_definition *definition;
    enum formula_role role;
    const char *pmu;
    const struct formula_site *outer;
};

static void binder_fini(struct formula_binder *b)
{
    vec_fini(&b->inputs);
}

#define fail_at(b, site, node, ...)                                                        \
    (error_write((b)->err, EINVAL, __VA_ARGS__),                                           \
     (site) ? library_locate_error((site)->definition, (site)->role, (node)->at, (b)->err) \
            : -EINVAL)

static int mark_unavailable(struct formula_binder *b, const char *what)
{
    b->missing_reason = what;
    return UNAVAILABLE;
}

static int emit(struct formula_binder *b, struct formula node, const struct formula **out)
{
    *out = arena_copy(b->arena, &node, sizeof node);
    return *out ? 0 : error_oom(b->err);
}

static int emit_number(struct formula_binder *b, double number, const struct formula **out)
{
    return emit(b, (struct formula){OP_NUMBER, .number = number}, out);
}

static int emit_scaled(struct formula_binder *b, enum formula_op op, double number,
                       const struct formula **out)
{
    struct formula node = {op, .args = {*out}};
    TRY(emit_number(b, number, &node.args[1]));
    return emit(b, node, out);
}

static int emit_input(struct formula_binder *b, const char *name,
                      const struct resolved_event *event, const struct formula **out)
{
    uint32_t index = 0;
    while (index < b->inputs.len && !streq(b->inputs.items[index].name, name))
        index++;
    if (index == LIMIT_METRIC_INPUTS)
        return error_set(b->err, E2BIG, "a metric has more than %d events", LIMIT_METRIC_INPUTS);
    if (index == b->inputs.len && vec_push(&b->inputs, (struct metric_input){name, event}) < 0)
        return error_oom(b->err);
    return emit(b, (struct formula){OP_INPUT, .input = index, .name = name}, out);
}

/* NOLINTBEGIN(misc-no-recursion): LIMIT_FORMULA_DEPTH bounds it */
static int bind(struct formula_binder *b, const struct formula_site *site, const struct formula *f,
                const struct formula **out);

static int bind_text(struct formula_binder *b, const struct formula_site *site,
                     const struct formula **out)
{
    const struct formula *parsed;
    TRY(library_formula(b->library, site->definition, site->role, &parsed, b->err));
    site->definition->expanding =
        site->role != ROLE_THRESHOLD; /* a threshold names its own metric */
    int rc = bind(b, site, parsed, out);
    site->definition->expanding = false;
    return rc;
}

static int check_condition(struct formula_binder *b, struct metric_definition *definition)
{
    if (definition->applies || definition->expanding)
        return definition->applies >= 0;
    const struct formula *condition = &(struct formula){OP_NUMBER, .number = 1};
    size_t inputs = b->inputs.len;
    int rc = 0;
    if (*definition->texts[ROLE_CONDITION])
        rc = bind_text(b, &(struct formula_site){definition, ROLE_CONDITION, definition->pmu},
                       &condition);
    b->inputs.len = inputs;
    if (rc < 0 && rc != UNAVAILABLE)
        return rc;
    definition->applies = rc == 0 && condition->op == OP_NUMBER && condition->number != 0 ? 1 : -1;
    return definition->applies > 0;
}

static bool same_pmu(const char *a, const char *b)
{
    return a && b ? streq(a, b) : a == b;
}

/*
 * Picks the first definition with the name, origin and PMU of `first` that applies to this machine,
 * or else `first`.
 */
static int pick(struct formula_binder *b, struct metric_definition *first,
                struct metric_definition **picked)
{
    *picked = first;
    for (struct metric_definition *d = first; d; d = library_next(b->library, d)) {
        if (d->origin != first->origin || !same_pmu(d->pmu, first->pmu))
            continue;
        int applies = check_condition(b, d);
        if (applies) {
            *picked = d;
            return applies < 0 ? applies : 0;
        }
    }
    return 0;
}

/*
 * A formula sees only metrics of its own origin or of lower precedence, so that a user's definition
 * cannot change a table's, nor a table's a built-in one.
 */
static struct metric_definition *find_metric(const struct formula_binder *b,
                                             const struct formula_site *site, const char *name,
                                             bool exactly)
{
    for (struct metric_definition *d = library_find(b->library, name); d;
         d = library_next(b->library, d))
        if (d->origin >= site->definition->origin && (!exactly || streq(d->name, name)) &&
            (!d->pmu || !site->pmu || streq(d->pmu, site->pmu)))
            return d;
    return NULL;
}

static int bind_definition(struct formula_binder *b, const struct formula_site *site,
                           const struct formula **out)
{
    int applies = check_condition(b, site->definition);
    TRY(applies);
    if (applies)
        return bind_text(b, site, out);
    const pmu_vec *cores;
    if (text_same(pmu_json_text(&site->definition->entry, "Unit"), "core") &&
        pmu_cores(&b->library->events->pmus, &cores, NULL) == 0 && cores->items[0]->absent) {
        struct absence absence = diagnose_no_core_pmu(b->arena);
        TRY(error_if_shortage(b->err, -absence.shortage));
        return mark_unavailable(b, arena_printf(b->arena, "%s; %s", absence.reason, absence.fix));
    }
    const char *needs = pmu_json_text(&site->definition->entry, "Needs");
    return mark_unavailable(
        b, arena_printf(b->arena, "it needs %s", *needs ? needs : "another machine"));
}

static int report_cycle(struct formula_binder *b, const struct formula_site *site,
                        const struct formula *f, const struct metric_definition *again)
{
    const char *chain = again->name;
    for (const struct formula_site *s = site; s; s = s->definition == again ? NULL : s->outer)
        chain = arena_printf(b->arena, "%.60s -> %.300s", s->definition->name, chain);
    return fail_at(b, site, f, "metrics are defined in a circle: %s", chain);
}

static int bind_metric(struct formula_binder *b, const struct formula_site *site,
                       const struct formula *f, struct metric_definition *first,
                       const struct formula **out)
{
    struct metric_definition *definition;
    TRY(pick(b, first, &definition));
    if (definition->expanding)
        return report_cycle(b, site, f, definition);
    if (definition->pmu && !site->pmu)
        return mark_unavailable(b, arena_printf(b->arena,
                                                "%s differs between this CPU's kinds of core",
                                                definition->name));
    const char *pmu = definition->pmu ? definition->pmu : site->pmu;
    return bind_definition(b, &(struct formula_site){definition, ROLE_VALUE, pmu, site}, out);
}

static const struct event_lookup *look_up(const struct formula_binder *b,
                                          const struct formula_site *site, const char *name)
{
    bool built_in = site->definition->origin == BUILT_IN;
    return library_lookup(b->library, name, site->pmu, built_in ? LOOKUP_OWN_NAMES : LOOKUP_QUIET);
}

/*
 * An unknown event makes a table's metric unavailable, since the table may cover more PMUs. In
 * --metric it is an error.
 */
static int report_unknown_event(struct formula_binder *b, const struct formula_site *site,
                                const struct formula *f, const struct event_lookup *lookup)
{
    if (site->definition->origin != FROM_COMMAND_LINE || lookup->rc == 0)
        return mark_unavailable(b, lookup->problem);
    struct resolved_event event;
    if (event_list_look_up(b->library->events, f->name, LOOKUP_FULL, &event, b->err) == 0)
        return mark_unavailable(b, lookup->problem);
    if (pmu_table_has(&b->library->events->pmus, f->name))
        error_hint(b->err, "in a formula, write the event %s/name/ as %s@name@", f->name, f->name);
    return library_locate_error(site->definition, site->role, f->at, b->err);
}

static int bind_name(struct formula_binder *b, const struct formula_site *site,
                     const struct formula *f, const struct formula **out)
{
    struct metric_definition *metric = find_metric(b, site, f->name, true);
    if (metric && !metric->expanding)
        return bind_metric(b, site, f, metric, out);
    const struct event_lookup *lookup = look_up(b, site, f->name);
    if (!lookup)
        return error_oom(b->err);
    metric = lookup->rc < 0 ? find_metric(b, site, f->name, false) : NULL;
    if (metric)
        return bind_metric(b, site, f, metric, out);
    if (lookup->problem)
        return report_unknown_event(b, site, f, lookup);
    enum event_source source = lookup->event.source;
    if (source == SOURCE_DURATION)
        return emit(b, (struct formula){OP_ELAPSED}, out);
    TRY(emit_input(b, lookup->event.name, &lookup->event, out));
    double divisor = site->definition->entry.for_perf ? lookup->event.parts[0].scale : 1;
    if (source == SOURCE_USER_TIME || source == SOURCE_SYSTEM_TIME)
        divisor = NS_PER_SEC;
    return divisor == 1 ? 0 : emit_scaled(b, OP_DIVIDE, divisor, out);
}

static int bind_machine_query(struct formula_binder *b, const struct formula_site *site,
                              const struct formula *f, const struct formula **out)
{
    struct machine_facts *machine = &b->library->machine;
    if (f->op == OP_CPU_IS) {
        int matches = machine_is_model(machine, f->name, site->pmu);
        TRY(error_if_shortage(b->err, matches));
        if (matches < 0)
            return fail_at(b, site, f, "'%.100s' is not a plain regular expression", f->name);
        return emit_number(b, matches, out);
    }
    if (f->op == OP_LITERAL) {
        double value;
        int rc = machine_literal(machine, f->name, site->pmu, &value);
        if (rc == -ENOENT)
            return fail_at(b, site, f, "unknown constant '#%.100s'", f->name);
        return rc < 0
                   ? mark_unavailable(b, arena_printf(b->arena, "#%s is not known here", f->name))
                   : emit_number(b, value, out);
    }
    const struct event_lookup *lookup = look_up(b, site, f->name);
    if (!lookup)
        return error_oom(b->err);
    if (f->op == OP_HAS_EVENT)
        return emit_number(b, !lookup->problem && !lookup->event.parts[0].pmu->absent, out);
    if (lookup->problem)
        return report_unknown_event(b, site, f, lookup);
    if (f->op == OP_SOURCE_COUNT)
        return emit_number(b, (double)lookup->event.part_count, out);
    /* It differs between the rows of a breakdown, so it is an input and not a constant. */
    const char *name =
        arena_printf(b->arena, "%s(%s)", formula_spelling(f->op), lookup->event.name);
    TRY(emit_input(b, name, &lookup->event, out));
    b->inputs.items[(*out)->input].is_counters = true;
    return 0;
}

/* Under a constant condition, the events of the other branch are not needed. */
static int bind_operator(struct formula_binder *b, const struct formula_site *site,
                         const struct formula *f, const struct formula **out)
{
    struct formula node = {f->op};
    bool constant = true;
    for (size_t i = 0; i < ARRAY_LEN(f->args) && f->args[i]; i++) {
        TRY(bind(b, site, f->args[i], &node.args[i]));
        constant &= node.args[i]->op == OP_NUMBER;
        if (f->op == OP_IF && constant)
            return bind(b, site, f->args[node.args[0]->number != 0 ? 1 : 2], out);
    }
    double value = NAN;
    if (constant && node.args[0])
        value = formula_apply(f->op, node.args[0]->number, node.args[1] ? node.args[1]->number : 0);
    return isfinite(value) ? emit_number(b, value, out) : emit(b, node, out);
}

static int bind(struct formula_binder *b, const struct formula_site *site, const struct formula *f,
                const struct formula **out)
{
    /*
     * The margin leaves room for the scales that binding adds, so that the printed formula can be
     * parsed again.
     */
    if (site && b->depth > LIMIT_FORMULA_DEPTH - 4)
        return fail_at(b, site, f, "written out, the formula is nested more than %d deep",
                       LIMIT_FORMULA_DEPTH);
    if (site && ++b->nodes > LIMIT_FORMULA_TERMS)
        return fail_at(b, site, f, "written out, the formula has more than %d terms",
                       LIMIT_FORMULA_TERMS);
    b->depth++;
    int rc = 0;
    if (f->op >= OP_MIN)
        rc = bind_operator(b, site, f, out);
    else if (f->op < OP_NAME)
        *out = f;
    else if (site)
        rc = f->op == OP_NAME ? bind_name(b, site, f, out) : bind_machine_query(b, site, f, out);
    else if (f->op == OP_NAME)
        rc = emit_input(b, f->name, NULL, out);
    else
        rc = error_set(b->err, EINVAL, "a formula over result files cannot ask about the machine");
    b->depth--;
    return rc;
}
/* NOLINTEND(misc-no-recursion) */

int library_is_picked(struct metric_library *library, struct metric_definition *definition,
                      struct tally_error *err)
{
    GUARD(binder_fini) struct formula_binder b = {library, library->arena, err};
    struct metric_definition *first = library_find(library, definition->name);
    while (first && (first->origin != definition->origin || !same_pmu(first->pmu, definition->pmu)))
        first = library_next(library, first);
    struct metric_definition *picked = definition;
    if (first)
        TRY(pick(&b, first, &picked));
    return picked == definition;
}

static int finish(struct formula_binder *b, struct metric *metric)
{
    GUARD(buf_fini) struct buf text = {0};
    formula_print(metric->formula, &text);
    metric->text = arena_strdup(b->arena, buf_text(&text));
    metric->input_count = b->inputs.len;
    metric->inputs = arena_new(b->arena, struct metric_input, b->inputs.len);
    if (b->arena->failed || text.failed)
        return error_oom(b->err);
    for (size_t i = 0; i < b->inputs.len; i++)
        metric->inputs[i] = b->inputs.items[i];
    return 0;
}

/* If this machine cannot compute the threshold, the metric is kept without one. */
static int bind_threshold(struct formula_binder *b, struct metric_definition *definition,
                          struct metric *metric)
{
    b->nodes = 0;
    int rc = bind_text(b, &(struct formula_site){definition, ROLE_THRESHOLD, definition->pmu},
                       &metric->threshold);
    if (rc != UNAVAILABLE)
        return rc;
    metric->threshold = NULL;
    b->inputs.len = metric->value_inputs;
    return 0;
}

static bool has_watchdog(struct metric_library *library)
{
    return pmu_table_keep(&library->events->pmus, holders_nmi_watchdog()) > 0;
}

static bool forbids_group(struct metric_library *library, const char *constraint)
{
    double smt = 0;
    if (text_same(constraint, "NO_GROUP_EVENTS_SMT"))
        return machine_literal(&library->machine, "smt_on", NULL, &smt) == 0 && smt != 0;
    if (text_same(constraint, "NO_GROUP_EVENTS_NMI") || text_same(constraint, "NO_NMI_WATCHDOG"))
        return has_watchdog(library);
    return text_same(constraint, "NO_GROUP_EVENTS");
}

int library_bind(struct metric_library *library, struct metric_definition *definition,
                 bool with_threshold, struct metric *metric, struct tally_error *err)
{
    struct arena *arena = library->arena;
    GUARD(binder_fini) struct formula_binder b = {library, arena, err};
    *metric = (struct metric){definition->name, "", arena_strdup(arena, definition->description),
                              arena_strdup(arena, definition->groups), definition->pmu};
    double scale = 1;
    if (definition->entry.json_file) {
        TRY(pmu_json_scale(&definition->entry, &scale, &metric->unit, err));
        metric->unit = arena_strdup(arena, metric->unit);
        const char *constraint = pmu_json_text(&definition->entry, "MetricConstraint");
        metric->ungrouped = forbids_group(library, constraint);
        with_threshold &= !(text_same(constraint, "NO_THRESHOLD_AND_NMI") && has_watchdog(library));
    }
    int rc = bind_definition(&b, &(struct formula_site){definition, ROLE_VALUE, definition->pmu},
                             &metric->formula);
    if (rc == UNAVAILABLE) {
        metric->formula = NULL;
        metric->unavailable = b.missing_reason;
        return 0;
    }
    TRY(rc);
    if (scale != 1)
        TRY(emit_scaled(&b, OP_MULTIPLY, scale, &metric->formula));
    metric->value_inputs = b.inputs.len;
    if (with_threshold && *definition->texts[ROLE_THRESHOLD])
        TRY(bind_threshold(&b, definition, metric));
    return finish(&b, metric);
}

int metrics_restore(struct metrics *metrics, const char *name, const char *unit,
                    const char *formula, struct tally_error *err)
{
    struct arena *arena = &metrics->arena;
    GUARD(binder_fini) struct formula_binder b = {NULL, arena, err};
    struct metric metric = {arena_strdup(arena, name), arena_strdup(arena, unit), "", ""};
    const struct formula *parsed;
    TRY(formula_parse(formula, (struct name_test){0}, arena, &parsed, err));
    TRY(bind(&b, NULL, parsed, &metric.formula));
    metric.value_inputs = b.inputs.len;
    TRY(finish(&b, &metric));
    return vec_push(&metrics->chosen, metric) < 0 ? error_oom(err) : 0;
}
