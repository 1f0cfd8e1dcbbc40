#include "trace/recorder/advice.h"

#include <inttypes.h>
#include <math.h>

#include "base/bounds.h"
#include "sys/clock.h"
#include "target/selection/describe.h"
#include "trace/sources/alloc/alloc.h"
#include "trace/sources/pause/pause.h"

/* With --wall, an earlier note has given the cause and the fix. */
static const char *why_kernel_is_hidden(const struct recording *r, struct arena *arena)
{
    const struct series *series = r->setup->selection.plan.series.items;
    return r->setup->wall && series[r->setup->switches].absent.reason
               ? "this user may not sample the kernel"
               : absence_text(&series->refused, arena);
}

static void note_hidden_kernel(struct recording *r)
{
    const struct series *first = r->setup->selection.plan.series.items;
    GUARD(arena_fini) struct arena scratch = {0};
    if (first->caveats & CAVEAT_USER_ONLY)
        notes_add(&r->notes, "time in the kernel is not visible: %s",
                  why_kernel_is_hidden(r, &scratch));
    r->notes.arena.failed |= scratch.failed;
}

/* Shorter times are too coarse to draw a conclusion from. */
#define LEAST_NS (50 * NS_PER_MS)

/* The CPU time of the target, as the kernel accounts it apart from the samples. */
struct target_time {
    double user, kernel, elapsed;
};

/* Someone who samples page faults or a tracepoint has not asked where the time goes. */
static bool is_timing(const struct setup *setup)
{
    const struct perf_event_attr *attr = &setup->events.items->attr.f;
    return event_is_clock(setup->selection.plan.series.items->event) ||
           (attr->freq && attr->type != PERF_TYPE_SOFTWARE);
}

static struct target_time command_time(const struct recording *r)
{
    return (struct target_time){(double)timeval_ns(r->watch.usage.ru_utime),
                                (double)timeval_ns(r->watch.usage.ru_stime),
                                (double)(r->end - r->start)};
}

/* The CPU time that the samples stand for; 0 if their event does not tell. */
static double sampled_time(const struct recording *r)
{
    const struct perf_event_attr *attr = &r->setup->events.items->attr.f;
    if (event_is_clock(r->setup->selection.plan.series.items->event))
        return (double)r->recorder.sink.first_period;
    if (!is_timing(r->setup) || !r->recorder.disturbance.hits.len)
        return 0;
    return (double)r->recorder.disturbance.hits.items->samples * NS_PER_SEC /
           (double)attr->sample_freq;
}

/* /proc lacks the time of the children that still run, which the samples have. */
static struct target_time attached_time(const struct recording *r)
{
    double kernel = (double)r->attached.used.system_ns;
    return (struct target_time){fmax((double)r->attached.used.user_ns, sampled_time(r) - kernel),
                                kernel, (double)(r->attached.until - r->attached.since)};
}

static void note_waiting(struct recording *r, const char *who, struct target_time time)
{
    double busy = time.user + time.kernel;
    if (is_timing(r->setup) && !r->setup->wall && !r->setup->is_served && time.elapsed > LEAST_NS &&
        busy < time.elapsed / 2)
        notes_add(&r->notes,
                  "%s spent %.0f%% of its time off the CPU, where no sample is taken; --wall shows "
                  "that too",
                  who, 100 - 100 * busy / time.elapsed);
}

static void note_attached_waiting(struct recording *r)
{
    const struct target *target = &r->setup->selection.plan.target;
    const char *kind = target->kind == TARGET_THREADS ? "thread" : "process";
    note_waiting(r,
                 target->id_count > 1
                     ? "the target"
                     : arena_printf(&r->notes.arena, "%s %d", kind, target->ids[0]),
                 attached_time(r));
}

static bool is_paused(const struct recording *r)
{
    return r->setup->sampler_used == SAMPLER_PAUSE;
}

/* A task can come and go between two looks, so a command's rusage may know of more time. */
static void note_unpaused_time(struct recording *r, double command_ns)
{
    struct pause_totals totals = pause_source_totals(r->source);
    double used = fmax((double)totals.seen_ns, command_ns);
    double missed = used - (double)totals.sampled_ns;
    if (used > LEAST_NS && missed >= used / 50 && !r->setup->events.items->attr.f.exclude_kernel)
        notes_add(&r->notes,
                  "%.0f%% of the CPU time (%.3f s) has no sample: pausing misses a task's first "
                  "and last moments, and work that is too brief to catch",
                  100 * missed / used, missed / NS_PER_SEC);
}

/* What the samples cannot show, from the command's rusage. */
static void note_unseen_time(struct recording *r)
{
    const struct plan *plan = &r->setup->selection.plan;
    struct target_time time = command_time(r);
    double busy = time.user + time.kernel;
    const struct series *first = plan->series.items;
    bool followed = r->watch.child_ended && plan->target.from_exec && !r->recorder.unfollowed;
    bool whole = followed && plan->target.inherit && time.elapsed > LEAST_NS;
    const union perf_attr *attr = &r->setup->events.items->attr;
    if (followed && is_timing(r->setup) && !r->recorder.sink.samples && busy <= LEAST_NS)
        notes_add(&r->notes,
                  "%s used too little CPU time for a sample; give it more work, or raise -F",
                  describe_command(&r->setup->selection));
    if (whole)
        note_waiting(r, describe_command(&r->setup->selection), time);
    else if (plan->target.id_count)
        note_attached_waiting(r);
    /* A new task's timer first fires after a whole period. */
    double visible = time.user + (attr->f.exclude_kernel ? 0 : time.kernel);
    double sampled = (double)r->recorder.sink.first_period;
    if (is_paused(r))
        note_unpaused_time(r, whole ? busy : 0);
    else if (whole && event_is_clock(first->event) && !attr->f.exclude_user &&
             !r->recorder.sink.lost && !r->recorder.sink.throttled && visible > LEAST_NS &&
             sampled < 0.7 * visible)
        notes_add(&r->notes,
                  "the samples stand for only %.0f%% of the CPU time, since a task that runs for "
                  "less than a period gets none; raise -F",
                  100 * sampled / visible);
    if (!whole)
        note_hidden_kernel(r);
    else if (first->caveats & CAVEAT_USER_ONLY && time.kernel >= busy / 20)
        notes_add(&r->notes, "%.0f%% of the CPU time was in the kernel, and is not visible: %s",
                  100 * time.kernel / busy, why_kernel_is_hidden(r, &r->notes.arena));
}

static const char *how_to_sample_less(const struct setup *setup)
{
    return setup->is_served ? "sample less often, with -F" : "sample less often, with -F or -c";
}

static const char *how_to_disturb_less(const struct setup *setup, bool has_traps)
{
    if (has_traps)
        return "each hit traps, sampled or not, so choose a place that is reached less often";
    if (setup->wall)
        return setup->sampler_used == SAMPLER_PERF && setup->stacks == STACKS_UNWOUND &&
                       series_opens(&setup->selection.plan.series.items[setup->switches])
                   ? "brief waits seem longer than they are, and --call-graph fp costs less"
                   : "brief waits seem longer than they are";
    return how_to_sample_less(setup);
}

static void note_pauses(struct recording *r)
{
    struct pause_totals totals = pause_source_totals(r->source);
    if (totals.seen_ns > LEAST_NS && totals.stopped_ns >= totals.seen_ns / 25)
        notes_add(&r->notes,
                  "sampling disturbed the workload: its %" PRIu64
                  " pauses held threads for at least %.0f%% as long as they ran (%.2f s); %s",
                  totals.stops, 100 * (double)totals.stopped_ns / (double)totals.seen_ns,
                  (double)totals.stopped_ns / NS_PER_SEC, how_to_sample_less(r->setup));
}

static void note_disturbance(struct recording *r)
{
    const struct plan *plan = &r->setup->selection.plan;
    const char *whole = "the CPU time";
    struct target_time time = plan->target.id_count ? attached_time(r) : command_time(r);
    double busy = time.user + time.kernel;
    if (!plan->target.id_count && !(plan->target.kind == TARGET_COMMAND && r->watch.child_ended)) {
        whole = "all the CPUs' time";
        busy = time.elapsed * (double)cpuset_count(plan->target.cpus ?: &plan->online);
        time.kernel = busy;
    }
    struct disturbance_cost cost = disturbance_estimate(&r->recorder.disturbance, r->setup,
                                                        r->recorder.sink.lost, time.kernel);
    double switches = (double)r->recorder.disturbance.departures;
    bool by_switches = switches >= cost.samples / 2;
    if (busy > LEAST_NS && cost.ns >= busy / 25 && !r->setup->is_fixed)
        notes_add(&r->notes,
                  "sampling disturbed the workload: %s %.0f %s took an estimated %.0f%% of "
                  "%s (%.2f s); %s",
                  by_switches ? "recording its" : "its", by_switches ? switches : cost.samples,
                  by_switches ? "switches" : "samples", fmin(100 * cost.ns / busy, 99), whole,
                  fmin(cost.ns, busy) / NS_PER_SEC, how_to_disturb_less(r->setup, cost.has_traps));
}

/* A note that is added again and again must not quote a figure, or each would stay. */
static bool notes_repeat(const struct setup *setup)
{
    return setup->live || setup->policy.switches;
}

static void note_stackless_time(struct recording *r, uint64_t ns, const char *why)
{
    if (ns <= NS_PER_MS)
        return;
    if (notes_repeat(r->setup))
        notes_add(&r->notes, "some time off the CPU has no stack: %s", why);
    else
        notes_add(&r->notes, "%.3f s off the CPU have no stack: %s", (double)ns / NS_PER_SEC, why);
}

static void note_stackless(struct recording *r)
{
    const struct setup *setup = r->setup;
    if (!setup->wall || setup->stacks == STACKS_NONE ||
        !series_opens(&r->setup->selection.plan.series.items[setup->switches]))
        return;
    note_stackless_time(
        r, r->recorder.wall.off_cpu.asleep_ns,
        "those threads were asleep when sampling began, and /proc did not show where");
    note_stackless_time(r, r->recorder.wall.off_cpu.unsampled_ns,
                        is_paused(r)            ? "/proc does not show where those threads waited"
                        : r->recorder.sink.lost ? "the samples that had those stacks were lost"
                                                : "the kernel took no sample at those switches");
}

/* Each cause of loss has its own cure. With --wall the switches set the rate, and -F does not. */
static void note_losses(struct recording *r)
{
    const struct recorder *recorder = &r->recorder;
    const struct setup *setup = r->setup;
    const char *cure = setup->is_fixed ? "choose fewer events with -e"
                       : setup->wall   ? "copy less of each stack with --call-graph"
                                       : "sample less often";
    if (recorder_lost_in_rings(recorder) && setup->is_served)
        notes_add(&r->notes, "records were lost: %s", how_to_sample_less(setup));
    else if (recorder_lost_in_rings(recorder) && !setup->alloc && !setup->is_fixed)
        notes_add(&r->notes, "records were lost: %s, or raise -m from %zu pages", cure,
                  setup->pages);
    if (recorder->losses.dropped)
        notes_add(&r->notes, "records were lost, since they came faster than tally took them: %s",
                  cure);
    if (recorder->lost_by_pmu)
        notes_add(&r->notes, "samples were lost in the PMU, as happens when precise events "
                             "coincide: sample fewer of them, or less often");
    if (setup->wall && recorder_lost_in_rings(recorder))
        notes_add(&r->notes, "the lost records include switches, so some waits are missing and "
                             "some are too long");
}

static const char *how_to_copy_more(const struct setup *setup)
{
    if (setup->alloc)
        return "";
    if (setup->stack_bytes >= LIMIT_LIVE_STACK)
        return setup->sampler_used == SAMPLER_BPF ? " (at first 65536 on a fiber's stack)" : "";
    if (setup->sampler_used != SAMPLER_PERF && setup->is_served)
        return "";
    if (setup->sampler_used != SAMPLER_PERF)
        return setup->stack_chosen ? " (without a size, --call-graph dwarf copies more)" : " (-m)";
    return setup->stack_bytes < LIMIT_STACK_COPY && !setup->is_served
               ? " (--call-graph dwarf,SIZE, or --sampler bpf or pause)"
               : " (--sampler bpf or pause copies more)";
}

/* The largest limit on frames that the user has set; 0 if there is none. */
static uint64_t frames_asked_for(const struct setup *setup)
{
    uint64_t most = 0;
    vec_each(event, &setup->events)
        most = max_u64(most, event->attr.f.sample_max_stack);
    return most;
}

static void note_losses_and_cuts(struct recording *r)
{
    const struct recorder *recorder = &r->recorder;
    const struct setup *setup = r->setup;
    note_losses(r);
    if (is_paused(r))
        pause_source_add_notes(r->source, &r->notes);
    if (recorder->lost_sideband || recorder->losses.damaged)
        notes_add(&r->notes,
                  "records of mappings and tasks were lost, so some code may have no name");
    if (recorder->sink.throttled && !setup->is_fixed)
        notes_add(
            &r->notes,
            "the kernel throttled the sampling, and the samples that it skipped are not counted as "
            "lost; sample less often");
    uint64_t frames = frames_asked_for(setup);
    if (setup->stacks == STACKS_BY_FRAME_POINTER && setup->sampler_used == SAMPLER_PERF &&
        (int64_t)frames > recorder->stacks.chain_limit)
        notes_add(&r->notes,
                  "the kernel follows only %" PRId64 " frame pointers, not %" PRIu64
                  ": raise kernel.perf_event_max_stack, or use --call-graph dwarf",
                  recorder->stacks.chain_limit, frames);
    if (setup->stacks == STACKS_BY_FRAME_POINTER)
        notes_add(&r->notes, "stacks by frame pointer cannot be checked, and miss callers in code "
                             "built without one");
    else if (setup->stacks == STACKS_BY_BRANCHES)
        notes_add(&r->notes,
                  "stacks from branch records cannot be checked: a deep call displaces the outer "
                  "callers, and longjmp() or an exception leaves false ones");
    else if (recorder->sink.stacks[STACK_CUT] > 10 &&
             recorder->sink.stacks[STACK_CUT] > recorder->sink.samples / 10)
        notes_add(&r->notes,
                  "a stack is cut where it is deeper than %sthe %zu bytes copied%s, in code with "
                  "neither an unwind table nor a frame pointer, or where a runtime has left it",
                  frames ? "max-stack or " : "", setup->stack_bytes, how_to_copy_more(setup));
}

void advice_add_running(struct recording *r)
{
    note_hidden_kernel(r);
    note_stackless(r);
    note_losses_and_cuts(r);
}

static void note_missed_frames(struct recording *r, enum runtime_id id)
{
    enum {
        FEW_SAMPLES = 20, /* such as those before the sampler has heard of a process */
        FEW_PERCENT = 2
    };
    const struct runtime_totals *totals = &r->recorder.runtimes.totals[id];
    const char *name = runtime_name(id);
    uint64_t all = totals->found + totals->missed;
    if (id == RUNTIME_PYTHON && totals->missed && r->setup->sampler_used == SAMPLER_PERF)
        notes_add(&r->notes,
                  r->setup->is_fixed
                      ? "these stacks show Python only as its interpreter; 'tally why' "
                        "shows which of its functions wait"
                      : "Python's frames must be read at the instant of each sample: use "
                        "--sampler pause for a process of your own, or --sampler bpf as root");
    else if (totals->is_forbidden && totals->missed)
        notes_add(&r->notes,
                  "%s's frames are missing where this user may not read the process's memory: "
                  "have tally start it, or run as root",
                  name);
    else if (totals->missed <= FEW_SAMPLES || totals->missed * 100 <= FEW_PERCENT * all)
        return;
    else if (r->setup->policy.switches)
        notes_add(&r->notes,
                  "some samples in %s code lack frames that could not be read for certain", name);
    else
        notes_add(&r->notes,
                  "%.0f%% of the samples in %s code lack frames that could not be read for certain",
                  100.0 * (double)totals->missed / (double)all, name);
}

/* The kernel stores a count only when a task that has inherited the event exits. */
static void note_missing_counts(struct recording *r)
{
    const struct target *target = &r->setup->selection.plan.target;
    if (!r->setup->thread_counts)
        return;
    if (!target->inherit || target->kind == TARGET_CPUS)
        notes_add(&r->notes, "--stat stores no counts with -i, --per-thread, -a, -C or -G; 'tally "
                             "stat --per-thread' has them");
    else if (target->kind != TARGET_COMMAND || r->child.mode == SPAWN_HELD)
        notes_add(&r->notes, "--stat has no counts for %s; 'tally stat --per-thread' has them",
                  target->kind == TARGET_COMMAND ? "the command's first thread"
                                                 : "the threads that ran already");
}

static void note_what_samples_lack(struct recording *r)
{
    const struct setup *setup = r->setup;
    note_stackless(r);
    note_losses_and_cuts(r);
    for (enum runtime_id id = RUNTIME_PYTHON; id < RUNTIME_IDS; id++)
        note_missed_frames(r, id);
    uint64_t trimmed = r->recorder.losses.trimmed;
    const char *why = "stacks were shortened, since samples came faster than they could be unwound";
    if (trimmed && setup->policy.switches)
        notes_add(&r->notes, "some %s", why);
    else if (trimmed)
        notes_add(&r->notes, "%" PRIu64 " %s", trimmed, why);
    note_missing_counts(r);
    if (setup->wall && is_paused(r) && setup->policy.switches)
        notes_add(&r->notes, "pausing records a wait in pieces of 0.1 s or more, so a thread's "
                             "last piece before a switch is in the next file");
}

void advice_add_at_switch(struct recording *r)
{
    note_hidden_kernel(r);
    note_what_samples_lack(r);
}

void advice_add_closing(struct recording *r)
{
    /* After a failure the samples cover only a part of the target's time. */
    if (r->setup->alloc) {
        allocations_add_notes(&r->recorder.allocations, &r->notes);
        alloc_source_add_notes(r->source, &r->notes);
    } else if (r->writer.failure || r->recorder.failure || r->wait_failure ||
               r->recorder.stopped_at) {
        note_hidden_kernel(r);
    } else {
        note_unseen_time(r);
        (is_paused(r) ? note_pauses : note_disturbance)(r);
    }
    note_what_samples_lack(r);
}
