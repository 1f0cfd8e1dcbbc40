#include "cmd/stat/passes.h"

#include <sys/stat.h>

#include "lib/counter/fit.h"

struct pass_planner {
    struct plan *plan;
    passes_fit *fit;
    const void *context;
    bool predicted; /* nothing was opened, so groups that are too large have not been split */
    int *shortage;  /* the errno of the first that `fit` met */
    uint32_t *units;
    bool *copy;   /* it repeats an earlier series in another cgroup; the two seldom run at once */
    bool *chosen; /* scratch: the series that a call of `fit` asks about */
};

static bool chosen_fit(const struct pass_planner *p)
{
    return error_keep_shortage(p->shortage, p->fit(p->context, p->plan, p->chosen)) > 0;
}

static void unite(const struct pass_planner *p, uint32_t a, uint32_t b)
{
    uint32_t kept = (uint32_t)min_u64(p->units[a], p->units[b]);
    uint32_t gone = (uint32_t)max_u64(p->units[a], p->units[b]);
    for (size_t i = gone; kept != gone && i < p->plan->series.len; i++)
        if (p->units[i] == gone)
            p->units[i] = kept;
}

static bool is_split(const struct pass_planner *p, const struct group *group)
{
    if (!p->predicted || group->topdown)
        return group->split;
    memset(p->chosen, false, p->plan->series.len);
    vec_each(member, &group->members)
        if (member->part)
            p->chosen[member->series] = true;
    return !chosen_fit(p);
}

/*
 * Marks the series that compete for counters with pass 1, and joins each group's series into one
 * unit.
 */
static void unite_groups(const struct pass_planner *p)
{
    vec_each(group, &p->plan->groups) {
        uint32_t first = NO_SERIES;
        bool split = is_split(p, group);
        vec_each(member, &group->members) {
            struct series *series = plan_series_of(p->plan, member);
            if (!fit_has_limited_counters(group) || !series_opens(series))
                continue;
            series->pass = 1;
            first = first == NO_SERIES || split ? member->series : first;
            unite(p, first, member->series);
        }
    }
}

static int unite_copies(const struct pass_planner *p)
{
    GUARD(map_fini) struct map firsts = {0};
    for (uint32_t i = 0; i < p->plan->series.len; i++) {
        const struct series *series = &p->plan->series.items[i];
        if (!series->pass || !series->cgroup)
            continue;
        uint32_t first = map_get(&firsts, series->event->origin);
        if (first == MAP_NONE) {
            TRY(map_put(&firsts, series->event->origin, i));
            continue;
        }
        p->copy[i] = p->plan->series.items[first].cgroup != series->cgroup;
        unite(p, first, i);
    }
    return 0;
}

/* Unites the series' units if they fit the counters together. */
static void unite_if_they_fit(const struct pass_planner *p, const uint32_t *list, size_t count)
{
    const struct series *all = p->plan->series.items;
    memset(p->chosen, false, p->plan->series.len);
    uint32_t first = NO_SERIES;
    bool apart = false;
    for (const uint32_t *at = list; at < list + count; at++) {
        if (*at == NO_SERIES || !all[*at].pass)
            continue;
        first = first == NO_SERIES ? *at : first;
        apart |= p->units[*at] != p->units[first];
        for (size_t i = 0; i < p->plan->series.len; i++)
            p->chosen[i] |= p->units[i] == p->units[*at] && !p->copy[i];
    }
    if (!apart || !chosen_fit(p))
        return;
    for (const uint32_t *at = list; at < list + count; at++)
        if (*at != NO_SERIES && all[*at].pass)
            unite(p, first, *at);
}

/* Keeps the events of a metric, or of a derived figure such as IPC, in one pass if they fit. */
static int unite_figures(const struct pass_planner *p, const struct metrics *metrics)
{
    struct plan *plan = p->plan;
    struct derivation *derivations = arena_new(&plan->arena, struct derivation, plan->series.len);
    if (!derivations)
        return -ENOMEM;
    planned_metric_vec planned_metrics = {0};
    int rc = planned_metrics_find(metrics, plan, &plan->arena, &planned_metrics);
    vec_each(planned, &planned_metrics)
        unite_if_they_fit(p, planned->series, planned->metric->value_inputs);
    vec_fini(&planned_metrics);
    derive_all(plan, derivations);
    for (uint32_t i = 0; i < plan->series.len; i++)
        if (derivations[i].name)
            unite_if_they_fit(p, (uint32_t[]){i, derivations[i].divisor}, 2);
    return rc;
}

static void assign(struct plan *plan, const uint32_t *units, uint32_t unit, unsigned pass)
{
    for (size_t i = unit; i < plan->series.len; i++)
        if (units[i] == unit)
            plan->series.items[i].pass = pass;
}

static bool fits_in_pass(const struct pass_planner *p, uint32_t unit, unsigned pass)
{
    for (size_t i = 0; i < p->plan->series.len; i++)
        p->chosen[i] =
            !p->copy[i] &&
            (p->units[i] == unit || (p->units[i] < unit && p->plan->series.items[i].pass == pass));
    return chosen_fit(p);
}

/* Each unit goes to the first pass that has room for it. Returns how many passes there are. */
static unsigned pack(const struct pass_planner *p)
{
    unsigned count = 0;
    for (uint32_t unit = 0; unit < p->plan->series.len; unit++) {
        if (p->units[unit] != unit || !p->plan->series.items[unit].pass)
            continue;
        unsigned pass = 1;
        while (pass <= count && !fits_in_pass(p, unit, pass))
            pass++;
        assign(p->plan, p->units, unit, pass);
        count = pass > count ? pass : count;
    }
    return count ? count : 1;
}

const char *passes_obstacle(const struct stat_request *request)
{
    if (!request->selection.argv && !request->timeout_ns)
        return "there is no command or --timeout to repeat";
    if (request->selection.plan.target.kind == TARGET_COMMAND && request->selection.breakdown.task)
        return "each run of a command has other tasks, which cannot share rows";
    if (request->interval_ns)
        return "the intervals of -I cannot span runs";
    if (request->regions)
        return "--regions needs a command that is run once";
    return NULL;
}

static void forget_passes(struct plan *plan)
{
    vec_each(series, &plan->series)
        series->pass = 0;
}

static void select_current_pass(const struct passes *passes, struct plan *plan)
{
    vec_each(series, &plan->series)
        series->in_other_pass = series->pass && series->pass != passes->current + 1;
}

/*
 * Opening the events once records their fallbacks in the plan, and splits groups that are too
 * large.
 */
static int open_once(struct plan *plan, struct notes *notes, struct tally_error *err)
{
    vec_each(group, &plan->groups)
        group->weak |= !group->topdown;
    GUARD(counter_set_close) struct counter_set set;
    return counter_set_open(&set, plan, 0, notes, err);
}

/* Returns how many passes there are. */
static int assign_passes(struct pass_planner *p, const struct metrics *metrics)
{
    struct arena *arena = &p->plan->arena;
    size_t count = p->plan->series.len;
    p->units = arena_new(arena, uint32_t, count);
    p->copy = arena_new(arena, bool, count);
    p->chosen = arena_new(arena, bool, count);
    if (arena->failed)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        p->units[i] = i;
    unite_groups(p);
    TRY(unite_copies(p));
    TRY(unite_figures(p, metrics));
    unsigned passes = pack(p);
    return *p->shortage ? -*p->shortage : (int)passes;
}

int passes_predict(struct stat_request *request, passes_fit *fit, const void *context,
                   unsigned *pass_of)
{
    struct plan *plan = &request->selection.plan;
    int shortage = 0;
    int count = assign_passes(&(struct pass_planner){plan, fit, context, true, &shortage},
                              &request->selection.metrics);
    for (size_t i = 0; i < plan->series.len; i++)
        pass_of[i] = plan->series.items[i].pass;
    forget_passes(plan);
    return count;
}

static int fits_when_tried(const void *context, const struct plan *plan, const bool *chosen)
{
    return fit_together(plan, chosen);
}

int passes_plan(struct passes *passes, struct stat_request *request, struct notes *notes,
                struct tally_error *err)
{
    struct plan *plan = &request->selection.plan;
    TRY(open_once(plan, notes, err));
    int shortage = 0;
    struct pass_planner p = {plan, fits_when_tried, .shortage = &shortage};
    int count = assign_passes(&p, &request->selection.metrics);
    if (count < 0)
        return error_shortage(err, -count);
    *passes = (struct passes){.count = (unsigned)count, .units = p.units};
    if (passes->count > 1 && passes_obstacle(request))
        return error_set_hint(err, EINVAL, "count fewer events, or let them be multiplexed",
                              "--no-multiplex needs %u passes for these events, but %s",
                              passes->count, passes_obstacle(request));
    if (passes_obstacle(request))
        forget_passes(plan);
    select_current_pass(passes, plan);
    return 0;
}

static int was_multiplexed(const struct plan *plan, const count_vec *counts)
{
    struct sum *sums = calloc(plan->series.len + 1, sizeof *sums);
    if (!sums)
        return -ENOMEM;
    vec_each(count, counts)
        sum_add(&sums[count->series], count->reading, count->failed);
    bool found = false;
    for (size_t i = 0; i < plan->series.len; i++) {
        const struct series *series = &plan->series.items[i];
        if (!series->pass || series->hidden || !series_opens(series))
            continue;
        enum tally_state state = sum_value(&sums[i], series).state;
        found |= state == TALLY_ESTIMATED || state == TALLY_NEVER_SCHEDULED;
    }
    free(sums);
    return found;
}

int passes_accept(struct passes *passes, struct stat_request *request, const count_vec *counts)
{
    struct plan *plan = &request->selection.plan;
    int multiplexed = passes->count ? was_multiplexed(plan, counts) : 0;
    TRY(multiplexed);
    if (!multiplexed)
        return 1;
    size_t seen = 0;
    for (uint32_t unit = 0; unit < plan->series.len; unit++)
        if (passes->units[unit] == unit && plan->series.items[unit].pass == passes->current + 1 &&
            seen++ % 2)
            assign(plan, passes->units, unit, passes->count + 1);
    if (seen < 2)
        return 1;
    passes->count++;
    passes->discarded++;
    select_current_pass(passes, plan);
    return 0;
}

void passes_advance(struct passes *passes, struct plan *plan)
{
    if (++passes->current >= passes->count) {
        passes->current = 0;
        passes->rounds++;
    }
    select_current_pass(passes, plan);
}

static void note_pass(const struct passes *passes, unsigned pass, const struct results *results)
{
    GUARD(string_vec_fini) string_vec names = {0};
    vec_each(series, &results->plan->series)
        if (series->pass == pass && !series->hidden && !series->absent.reason &&
            !string_vec_has(&names, series->name))
            results->notes->arena.failed |= vec_push(&names, series->name) < 0;
    struct arena *arena = &results->plan->arena;
    notes_add_about(results->notes, &names,
                    pass ? arena_printf(arena, "counted in pass %u of %u", pass, passes->count)
                         : "counted in every pass, and averaged");
}

int passes_finish(const struct passes *passes, struct results *results, bool has_command)
{
    if (passes->count < 2) {
        forget_passes(results->plan);
        return 0;
    }
    vec_each(series, &results->plan->series) {
        series->in_other_pass = false;
        if (!passes->rounds && series->pass > passes->current && !series->absent.reason)
            series->absent =
                (struct absence){TALLY_NEVER_SCHEDULED, "the runs ended before its pass", ""};
    }
    struct notes *notes = results->notes;
    TRY(results_add_absent(results));
    notes_add(notes, "--no-multiplex took %u passes, and each pass is a run of its own",
              passes->count);
    for (unsigned pass = 1; pass <= passes->count + 1; pass++)
        note_pass(passes, pass % (passes->count + 1), results);
    notes_add_plan(notes, results->plan);
    if (passes->discarded)
        notes_add(notes, "%zu more run%s thrown away, since counters were short after all",
                  (size_t)passes->discarded, passes->discarded == 1 ? " was" : "s were");
    struct stat input;
    if (has_command && fstat(STDIN_FILENO, &input) == 0 &&
        (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode)))
        notes_add(notes, "what one pass reads from standard input is gone for the next");
    return plan_check(results->plan, NULL);
}
