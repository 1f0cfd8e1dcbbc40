#include "target/trial/trial.h"

#include "lib/counter/set.h"

static struct absence keep(struct event_list *list, struct absence absence)
{
    return (struct absence){absence.state, arena_strdup(&list->arena, absence.reason),
                            arena_strdup(&list->arena, absence.fix)};
}

static void read_outcome(struct event_list *list, const struct plan *plan,
                         struct event_trial *trial)
{
    vec_each(series, &plan->series) {
        if (series->hidden)
            continue;
        trial->system_wide |= series_is_system_wide(series);
        trial->unit = series_unit(series);
        trial->caveats |= series->caveats;
        if (series->absent.reason) {
            trial->usability = UNUSABLE;
            trial->why = keep(list, series->absent);
        } else if (series->refused.reason && trial->usability == USABLE) {
            trial->usability = USABLE_IN_PART;
            trial->why = keep(list, series->refused);
        }
    }
}

struct event_trial trial_event(struct event_list *list, const char *text, enum target_kind kind,
                               const struct cgroup *cgroup)
{
    struct event_trial trial = {.unit = ""};
    struct tally_error err;
    struct plan plan = {0};
    struct notes notes = {0};
    struct counter_set set = {0};
    int rc = event_list_add(list, text, &err);
    vec_each(event, &list->events)
        event->cgroup = cgroup;
    if (rc == 0)
        rc = plan_build(&plan, list, &(struct target){.kind = kind, .has_rusage = true}, &err);
    if (rc == 0)
        rc = counter_set_open(&set, &plan, 0, &notes, &err);
    pmu_table_keep(&list->pmus, rc < 0 ? rc : counter_set_check(&set, NULL));
    if (rc == 0) {
        read_outcome(list, &plan, &trial);
    } else {
        trial.usability = rc == -ENODATA ? NEEDS_TERMS : UNUSABLE;
        trial.why = keep(list, (struct absence){TALLY_NOT_SUPPORTED, err.message, err.hint});
    }
    counter_set_close(&set);
    notes_fini(&notes);
    plan_fini(&plan);
    list->events.len = 0;
    return trial;
}

static const char *status_of(const struct event_trial *trial, bool in_words)
{
    switch (trial->usability) {
    case USABLE:
        return in_words ? "yes" : "usable";
    case USABLE_IN_PART:
        if (trial->caveats & CAVEAT_RUSAGE)
            return in_words ? "from rusage" : "rusage";
        return in_words ? "user only" : "user-only";
    case NEEDS_TERMS:
        return in_words ? "needs terms" : "needs-terms";
    default:
        return in_words ? "no" : state_name(trial->why.state);
    }
}

struct table_value trial_status(const struct event_trial *trial, bool in_words)
{
    static const enum style styles[] = {STYLE_GOOD, STYLE_WARNING, STYLE_WARNING, STYLE_BAD};
    return value_styled(value_text(status_of(trial, in_words)), styles[trial->usability]);
}

struct table_value trial_reason(const struct event_trial *trial, struct buf *out)
{
    if (trial->usability == USABLE)
        return value_none();
    buf_printf(out, "%s%s%s", trial->why.reason, *trial->why.fix ? "; " : "", trial->why.fix);
    return value_text(buf_text(out));
}
