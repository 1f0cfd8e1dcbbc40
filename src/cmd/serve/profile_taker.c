#include "cmd/serve/profile_taker.h"

#include <inttypes.h>
#include <poll.h>

#include "cmd/serve/task_cgroups.h"
#include "sys/clock.h"
#include "trace/recorder/session.h"
#include "views/export/export.h"

/* Nobody watches the samples arrive, but a thread's cgroup must be read while it lives. */
#define STEP_NS (250 * NS_PER_MS)

/* The samples of one thread with one stack. */
struct stack_sum {
    uint64_t samples, period;
    struct process_labels labels;
};

struct profile_taker {
    const struct profile_target *target;
    string_vec stems; /* by event; empty unless the events are in cgroups */
    struct setup setup;
    struct record_stream stream;
    struct recording recording;
    struct replay_options replay;
    struct loader *loader;
    struct profile profile;
    struct task_cgroups cgroups;
    VEC(struct stack_sum) sums; /* by the stack's index among the pinned nodes */
    struct event_total total;
    uint64_t inferred, unlabelled, left_out; /* samples, by what is known of their cgroups */
    uint64_t start_unix_ns;
};

static int label(struct profile_taker *taker, const struct thread *thread, const char *cgroup,
                 struct process_labels *labels)
{
    struct arena *arena = &taker->profile.arena;
    const struct thread *first =
        thread_by_tid(&loader_replay(taker->loader)->processes, thread->process->pid);
    labels->process = arena_strdup(arena, (first ?: thread)->comm);
    labels->cgroup = cgroup && !*cgroup ? "/" : cgroup;
    return arena->failed ? -ENOMEM : 0;
}

static int add_sample(struct profile_taker *taker, struct replayed_sample *sampled)
{
    const struct cgroup_finder *finder = taker->target->finder;
    const char *stem = sampled->event < taker->stems.len ? taker->stems.items[sampled->event] : "";
    struct task_cgroup cgroup;
    TRY(task_cgroups_find(&taker->cgroups, &loader_replay(taker->loader)->processes,
                          sampled->thread, stem, &cgroup));
    if (finder->globs.len && !finder_covers(finder, cgroup.name ?: stem)) {
        taker->left_out += !cgroup.name;
        return 0;
    }
    taker->inferred += cgroup.is_inferred;
    taker->unlabelled += !cgroup.name;
    uint32_t pin;
    TRY(loader_pin(taker->loader, sampled, &pin));
    struct stack_sum *sum = vec_reach(&taker->sums, pin);
    if (!sum)
        return -ENOMEM;
    if (!sum->samples)
        TRY(label(taker, sampled->thread, cgroup.name ?: *stem ? stem : NULL, &sum->labels));
    sum->samples++;
    sum->period += sampled->sample.period;
    taker->total.samples++;
    taker->total.period += sampled->sample.period;
    taker->total.qualities[sampled->quality]++;
    return 0;
}

static int read_stream(struct profile_taker *taker, struct tally_error *err)
{
    struct replayed_record record;
    int rc;
    while ((rc = replay_next(loader_replay(taker->loader), &record, err)) > 0) {
        rc = record.kind == REPLAY_TASK ? task_cgroups_see(&taker->cgroups, &record)
                                        : add_sample(taker, &record.at);
        if (rc < 0)
            return error_shortage(err, -rc);
    }
    return rc == -EAGAIN ? 0 : rc;
}

static int sample_until(struct profile_taker *taker, uint64_t end, struct tally_error *err)
{
    struct recording *recording = &taker->recording;
    for (uint64_t flush_due = 0;;) {
        /* Each new mapping wakes this loop, and each flush looks at every file that is held. */
        recording->flush_due = flush_due;
        TRY(recording_step(recording, 0, err));
        TRY(read_stream(taker, err));
        uint64_t now = clock_now();
        if (now >= end || recording_is_over(recording))
            return 0;
        if (recording->flush_due != flush_due)
            flush_due = now + STEP_NS;
        int fds[2];
        recording_poll_fds(recording, fds);
        struct timespec pause = ns_timespec(min_u64(end, max_u64(flush_due, now)) - now);
        ppoll((struct pollfd[]){{fds[0], POLLIN}, {fds[1], POLLIN}}, 2, &pause, NULL);
    }
}

static void note_cgroups(struct profile_taker *taker)
{
    struct notes *notes = &taker->profile.notes;
    if (taker->inferred)
        notes_add(notes,
                  "for %" PRIu64 " sample%s the cgroup is the parent's, since the task exited "
                  "before its own was read",
                  taker->inferred, plural(taker->inferred));
    if (taker->unlabelled)
        notes_add(notes, "for %" PRIu64 " sample%s /proc did not show the task's own cgroup",
                  taker->unlabelled, plural(taker->unlabelled));
    if (taker->left_out)
        notes_add(notes,
                  "-G left out %" PRIu64 " sample%s that may belong here, since /proc did not "
                  "show the task's cgroup",
                  taker->left_out, plural(taker->left_out));
}

/* Each profile has new timers, which first fire after a whole period of their task on one CPU. */
static void note_unsampled_time(struct profile_taker *taker, uint64_t period_ns)
{
    const struct perf_event_attr *attr = &taker->setup.events.items->attr.f;
    struct cpu_times used = taker->recording.attached.used;
    uint64_t visible =
        (attr->exclude_user ? 0 : used.user_ns) + (attr->exclude_kernel ? 0 : used.system_ns);
    uint64_t missed = visible - min_u64(visible, taker->total.period);
    if (missed > max_u64(visible / 10, 2 * max_u64(period_ns, 10 * NS_PER_MS)))
        notes_add(&taker->profile.notes,
                  "the samples stand for only %.0f%% of the target's CPU time, since a thread that "
                  "runs for less than a period gets none; raise -F, or profile its cgroup",
                  percent_of(taker->total.period, visible));
}

/* All the events are the same clock, so the first gets every sample. */
static int write_profile(struct profile_taker *taker, struct buf *out, struct tally_error *err)
{
    struct profile *profile = &taker->profile;
    TRY(loader_update(taker->loader, err));
    struct process_labels *labels =
        arena_new(&profile->arena, struct process_labels, profile->stacks.nodes.len + 1);
    if (!labels)
        return error_oom(err);
    for (size_t pin = 0; pin < taker->sums.len; pin++) {
        const struct stack_sum *sum = &taker->sums.items[pin];
        uint32_t node = profile->pinned.items[pin];
        labels[node] = sum->labels;
        if (stack_add(&profile->stacks, (struct stack_weight){0, node, sum->samples, sum->period}))
            return error_oom(err);
        taker->total.unnamed += profile_leaf(profile, node).unnamed ? sum->period : 0;
    }
    event_total_add(profile->events.items, &taker->total);
    profile->events.items->name = "cpu";
    profile->first_time = taker->recording.start;
    profile->last_time = taker->recording.end;
    struct served_profile served = {taker->start_unix_ns, NS_PER_SEC / taker->setup.frequency_used,
                                    labels};
    note_cgroups(taker);
    note_unsampled_time(taker, served.period_ns);
    return profile->notes.arena.failed || export_served_pprof(profile, &served, out) < 0
               ? error_oom(err)
               : 0;
}

static int record(struct profile_taker *taker, uint64_t seconds, struct buf *out,
                  struct tally_error *err)
{
    struct recording *recording = &taker->recording;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    taker->start_unix_ns = timespec_ns(now) - (clock_now() - recording->start);
    TRY(loader_open(&taker->loader, &taker->profile, &taker->replay, KEEP_THREADS | KEEP_ADDRESSES,
                    err));
    TRY(sample_until(taker, recording->start + seconds * NS_PER_SEC, err));
    if (recording_is_over(recording))
        notes_add(&taker->profile.notes, "the profile is shorter than was asked, since %s",
                  recording->watch.signal ? "tally was told to end" : "the target exited");
    TRY(recording_finish(recording, err));
    TRY(read_stream(taker, err));
    return write_profile(taker, out, err);
}

/* Where perf events are refused, the automatic choice would be to pause the target. */
static enum sampler choose_sampler(enum sampler asked)
{
    union perf_attr attr = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    return asked == SAMPLER_AUTO && fd < 0 ? SAMPLER_PERF : asked;
}

int profile_take(const struct profile_target *target, const struct profile_options *options,
                 uint64_t seconds, struct buf *out, struct tally_error *err)
{
    struct profile_taker taker = {
        target, .replay = {.input = "the samples", .live = &taker.stream, .kinds = REPLAY_TASK}};
    struct setup *setup = &taker.setup;
    setup_init(setup);
    setup->command_line = options->command_line;
    setup->frequency = options->frequency;
    setup->sampler = choose_sampler(options->sampler);
    setup->delay_ms = seconds ? 0 : DELAY_UNTIL_ENABLED;
    setup->live = &taker.stream;
    setup->quiet = true;
    int rc = profile_target_select(target, &setup->selection, &taker.stems, err);
    /* A cgroup that is yet to come will need the same rights as its CPUs. */
    if (rc == -EAGAIN && !seconds) {
        setup->selection.has_cgroups = false;
        rc = 0;
    }
    if (rc == 0) {
        rc = recording_start(&taker.recording, setup, &(struct spawn_options){{-1, -1, -1}}, err);
        if (rc == RECORDING_INTERRUPTED)
            rc = error_set(err, EAGAIN, "tally was told to end");
        if (rc == 0 && seconds)
            rc = record(&taker, seconds, out, err);
        recording_close(&taker.recording, NULL);
    }
    loader_free(taker.loader);
    profile_fini(&taker.profile);
    task_cgroups_fini(&taker.cgroups);
    vec_fini(&taker.sums);
    vec_fini(&taker.stems);
    buf_fini(&taker.stream.bytes);
    setup_fini(setup);
    return rc;
}
