#include "lib/counter/notes.h"

const char *const state_names[] = {"counted",       "estimated",     "never-scheduled",
                                   "not-supported", "not-permitted", NULL};

const char *state_name(enum tally_state state)
{
    return (size_t)state <= TALLY_NOT_PERMITTED ? state_names[state] : "unknown";
}

enum tally_state state_named(const char *name)
{
    enum tally_state state = TALLY_NOT_PERMITTED;
    while (state > TALLY_COUNTED && !streq(state_name(state), name))
        state--;
    return state;
}

const char *absence_text(const struct absence *absence, struct arena *arena)
{
    return absence->fix[0] ? arena_printf(arena, "%s; %s", absence->reason, absence->fix)
                           : absence->reason;
}

void notes_add_absence(struct notes *notes, const string_vec *events, const struct absence *absence)
{
    static const char *const words[] = {[TALLY_NEVER_SCHEDULED] = "never scheduled",
                                        [TALLY_NOT_SUPPORTED] = "not supported",
                                        [TALLY_NOT_PERMITTED] = "not permitted"};
    GUARD(arena_fini) struct arena scratch = {0};
    notes_add_about(
        notes, events,
        arena_printf(&scratch, "%s: %s", words[absence->state], absence_text(absence, &scratch)));
    notes->arena.failed |= scratch.failed;
}

static const char *caveat_text(enum caveat caveat)
{
    switch (caveat) {
    case CAVEAT_USER_ONLY:
        return "user mode only";
    case CAVEAT_NO_EXCLUDE:
        return "the PMU cannot tell user from kernel, so the modifier is dropped and both are "
               "counted";
    case CAVEAT_RUSAGE:
        return "taken from rusage, which leaves out children that nobody waited for";
    case CAVEAT_LEVEL_IGNORED:
        return "the kernel ignores the modifiers u and k on a clock; this is the total of both";
    case CAVEAT_ALWAYS_KERNEL:
        return "this happens only in the kernel, where :u would give a false 0; the modifier is "
               "ignored";
    case CAVEAT_NEVER_USER:
        return "this tracepoint fires in the kernel, so with :u it counts nothing";
    case CAVEAT_NOT_PRECISE:
        return "the modifier p matters only to sampling, and this PMU refuses it; it is ignored";
    case CAVEAT_SPLIT:
        return "the weak group does not fit the free counters, so its events are counted apart";
    case CAVEAT_SEPARATED:
        return "the kernel cannot group events of different PMUs, so they are counted side by side";
    case CAVEAT_NO_CGROUP:
        return "the PMU cannot follow a cgroup, so this is system-wide";
    case CAVEAT_POWERCAP:
        return "read from powercap, since there is no power PMU";
    case CAVEAT_TICKS:
        return "estimated from /proc, which counts in clock ticks and adds a child's time only "
               "once it has been waited for; task-clock is exact";
    case CAVEAT_APPORTIONED:
        return "this kernel drops a task's own counts when it exits, so each task's share of the "
               "total is estimated, from its time on each CPU and from samples; -p gives exact "
               "rows";
    case CAVEAT_BY_TIME:
        return "the PMU takes no samples of this, so tasks that share a CPU divide its count by "
               "time "
               "alone, and their ratios come out alike; the totals hold, and -p gives each task's "
               "own";
    case CAVEAT_SOME_CORES:
        return "counted only on the kind of core that its name shows, since the others lack the "
               "event";
    case CAVEAT_HOST_ONLY:
        return "time in virtual machines is left out, since the PMU is lent to them or cannot "
               "count them";
    case CAVEAT_LESS_PRECISE:
        return "the PMU refuses that precision";
    default:
        return "";
    }
}

static void describe_precision(const struct series *series, struct buf *out)
{
    static const char *const levels[] = {"none", "p", "pp"};
    buf_printf(out, ", so it is sampled with %s", levels[series->precision]);
    if (series->ibs_refused)
        buf_printf(out, "; this kernel's IBS samples user mode and the kernel only together, so %s",
                   series->caveats & CAVEAT_USER_ONLY ? "run as root" : "drop u and k");
}

static void describe_caveat(const struct series *series, enum caveat caveat, struct buf *out)
{
    buf_puts(out, caveat_text(caveat));
    if (caveat == CAVEAT_LESS_PRECISE)
        describe_precision(series, out);
    if (caveat != CAVEAT_USER_ONLY && caveat != CAVEAT_RUSAGE)
        return;
    buf_printf(out, ": %s", series->refused.reason);
    if (series->refused.fix[0])
        buf_printf(out, "; %s", series->refused.fix);
}

void notes_describe_series(const struct series *series, struct buf *out)
{
    for (unsigned rest = series->caveats; rest; rest &= rest - 1) {
        buf_join(out, "; ", "");
        describe_caveat(series, rest & -rest, out);
    }
    if (series->event->caveat)
        buf_join(out, "; ", series->event->caveat);
}

void notes_add_caveats(struct notes *notes, const struct series *series, unsigned caveats)
{
    for (unsigned rest = series->caveats & caveats; rest; rest &= rest - 1) {
        GUARD(buf_fini) struct buf text = {0};
        describe_caveat(series, rest & -rest, &text);
        notes->arena.failed |= text.failed;
        notes_add(notes, "%s: %s", series->name, buf_text(&text));
    }
    if (series->event->caveat)
        notes_add(notes, "%s", series->event->caveat);
}

static void collect_name(struct notes *notes, string_vec *names, const char *name)
{
    /* An event in many cgroups is listed once. Beyond the listed names, only the count matters. */
    if ((names->len > NOTE_NAMES || !string_vec_has(names, name)) && vec_push(names, name) < 0)
        notes->arena.failed = true;
}

static void add_absences(struct notes *notes, const struct plan *plan)
{
    GUARD(string_vec_fini) string_vec told = {0};
    vec_each(first, &plan->series) {
        const char *reason = first->absent.reason;
        if (first->hidden || !reason || string_vec_has(&told, reason))
            continue;
        GUARD(string_vec_fini) string_vec names = {0};
        vec_each(series, &plan->series)
            if (!series->hidden && series->absent.reason && streq(series->absent.reason, reason))
                collect_name(notes, &names, series->name);
        notes_add_absence(notes, &names, &first->absent);
        if (vec_push(&told, reason) < 0)
            notes->arena.failed = true;
    }
}

static void add_caveat(struct notes *notes, const struct plan *plan, enum caveat caveat)
{
    GUARD(string_vec_fini) string_vec names = {0};
    GUARD(buf_fini) struct buf text = {0};
    vec_each(series, &plan->series) {
        if (series->hidden || series->absent.reason || !(series->caveats & caveat))
            continue;
        if (!names.len)
            describe_caveat(series, caveat, &text);
        collect_name(notes, &names, series->name);
    }
    notes->arena.failed |= text.failed;
    notes_add_about(notes, &names, buf_text(&text));
}

void notes_add_plan(struct notes *notes, const struct plan *plan)
{
    unsigned caveats = 0;
    vec_each(series, &plan->series) {
        caveats |= series->caveats;
        if (!series->hidden && !series->absent.reason && series->event->caveat)
            notes_add(notes, "%s", series->event->caveat);
    }
    add_absences(notes, plan);
    for (; caveats; caveats &= caveats - 1)
        add_caveat(notes, plan, caveats & -caveats);
}
