#include "trace/recorder/advice.h"

#include <inttypes.h>

#include "sys/clock.h"
#include "target/selection/describe.h"

static void note_hidden_kernel(struct recording *r)
{
    const struct series *first = r->setup->selection.plan.series.items;
    GUARD(arena_fini) struct arena scratch = {0};
    if (first->caveats & CAVEAT_USER_ONLY)
        notes_add(&r->notes, "time in the kernel is not visible: %s",
                  absence_text(&first->refused, &scratch));
    r->notes.arena.failed |= scratch.failed;
}

/* What the samples cannot show, from the command's rusage. */
static void note_unseen_time(struct recording *r)
{
    const struct plan *plan = &r->setup->selection.plan;
    double user = (double)timeval_ns(r->watch.usage.ru_utime);
    double kernel = (double)timeval_ns(r->watch.usage.ru_stime);
    double elapsed = (double)(r->end - r->start);
    const struct series *first = plan->series.items;
    bool followed = r->watch.child_ended && plan->target.from_exec && !r->recorder.unfollowed;
    bool whole = followed && plan->target.inherit && elapsed > 50 * NS_PER_MS;
    const union perf_attr *attr = &r->setup->events.items->attr;
    /* Someone who samples page faults or a tracepoint has not asked where the time goes. */
    bool is_timing =
        event_is_clock(first->event) || (attr->f.freq && attr->f.type != PERF_TYPE_SOFTWARE);
    if (followed && is_timing && !r->recorder.sink.samples && user + kernel <= 50 * NS_PER_MS)
        notes_add(&r->notes,
                  "%s used too little CPU time for a sample; give it more work, or raise -F",
                  describe_command(&r->setup->selection));
    if (whole && is_timing && !r->setup->wall && user + kernel < elapsed / 2)
        notes_add(&r->notes,
                  "%s spent %.0f%% of its time off the CPU, where no sample is taken; --wall shows "
                  "that too",
                  describe_command(&r->setup->selection), 100 - 100 * (user + kernel) / elapsed);
    /* A new task's timer first fires after a whole period. */
    double visible = user + (attr->f.exclude_kernel ? 0 : kernel);
    double sampled = (double)r->recorder.sink.first_period;
    if (whole && event_is_clock(first->event) && !attr->f.exclude_user && !r->recorder.sink.lost &&
        visible > 50 * NS_PER_MS && sampled < 0.7 * visible)
        notes_add(&r->notes,
                  "the samples stand for only %.0f%% of the CPU time, since a task that runs for "
                  "less than a period gets none; raise -F",
                  100 * sampled / visible);
    if (!whole)
        note_hidden_kernel(r);
    else if (first->caveats & CAVEAT_USER_ONLY && kernel >= (user + kernel) / 20)
        notes_add(&r->notes, "%.0f%% of the CPU time was in the kernel, and is not visible: %s",
                  100 * kernel / (user + kernel), absence_text(&first->refused, &r->notes.arena));
}

static void note_stackless(struct recording *r)
{
    static const char why[] =
        "a thread that was asleep when sampling began gives none until it sleeps again";
    const struct setup *setup = r->setup;
    if (!setup->wall || setup->stacks == STACKS_NONE ||
        r->recorder.off_cpu.stackless_ns <= NS_PER_MS ||
        !series_opens(&r->setup->selection.plan.series.items[setup->switches]))
        return;
    if (setup->live)
        notes_add(&r->notes, "some time off the CPU has no stack: %s", why);
    else
        notes_add(&r->notes, "%.3f s off the CPU have no stack: %s",
                  (double)r->recorder.off_cpu.stackless_ns / NS_PER_SEC, why);
}

static void note_losses_and_cuts(struct recording *r)
{
    const struct recorder *recorder = &r->recorder;
    const struct setup *setup = r->setup;
    if (recorder->sink.lost)
        notes_add(&r->notes, "records were lost: sample less often, or raise -m from %zu pages",
                  setup->pages);
    if (recorder->lost_sideband || recorder->losses.damaged)
        notes_add(&r->notes,
                  "records of mappings and tasks were lost, so some code may have no name");
    if (recorder->sink.throttled)
        notes_add(
            &r->notes,
            "the kernel throttled the sampling, and the samples that it skipped are not counted as "
            "lost; sample less often");
    if (setup->stacks == STACKS_BY_FRAME_POINTER)
        notes_add(&r->notes, "stacks by frame pointer cannot be checked, and miss callers in code "
                             "built without one");
    else if (recorder->sink.stacks[STACK_CUT] > 10 &&
             recorder->sink.stacks[STACK_CUT] > recorder->sink.samples / 10)
        notes_add(&r->notes,
                  "a stack is cut where it is deeper than the %zu bytes copied (--call-graph "
                  "dwarf,SIZE), or "
                  "in code with neither an unwind table nor a frame pointer",
                  setup->stack_bytes);
}

void advice_add_running(struct recording *r)
{
    note_hidden_kernel(r);
    note_stackless(r);
    note_losses_and_cuts(r);
}

void advice_add_closing(struct recording *r)
{
    note_unseen_time(r);
    note_stackless(r);
    note_losses_and_cuts(r);
    if (r->recorder.losses.trimmed)
        notes_add(&r->notes,
                  "%" PRIu64
                  " stacks were shortened, since samples came faster than they could be unwound",
                  r->recorder.losses.trimmed);
}
