#include "cmd/serve/profile_taker.h"

#include <poll.h>

#include "cmd/serve/profile_sums.h"
#include "sys/clock.h"
#include "trace/recorder/advice.h"
#include "trace/recorder/session.h"

/* Nobody watches the samples arrive, but a thread's cgroup must be read while it lives. */
#define FLUSH_NS (250 * NS_PER_MS)
#define LAST_SAMPLES_NS (20 * NS_PER_MS) /* between looks for them, after a profile's end */
/* At a low rate, waking for each new task and mapping would cost far more than the samples. */
#define SLOW_DRAIN_PAUSE_NS (50 * NS_PER_MS)
/* A recording keeps every stack, thread and mapping that it has sampled, so it must end. */
#define OLDEST_NS (300 * NS_PER_SEC)

enum {
    SLOW_HZ = 100,
    MOST_STACK_NODES = 200000,
};

struct profile_taker {
    const struct profile_target *target;
    string_vec stems;
    uint64_t stems_hash;
    struct setup setup;
    struct record_stream stream;
    struct recording recording;
    struct profile_sums sums;
    uint64_t flush_due;
    bool has_ended;
};

/* Where perf events are refused, the automatic choice would be to pause the target. */
static enum sampler choose_sampler(enum sampler asked)
{
    union perf_attr attr = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    return asked == SAMPLER_AUTO && fd < 0 ? SAMPLER_PERF : asked;
}

int profile_taker_open(struct profile_taker **out, const struct profile_target *target,
                       const struct profile_options *options, bool is_trial,
                       struct tally_error *err)
{
    struct profile_taker *taker = *out = calloc(1, sizeof *taker);
    if (!taker)
        return error_oom(err);
    struct setup *setup = &taker->setup;
    setup_init(setup);
    setup->command_line = options->command_line;
    setup->frequency = options->frequency;
    setup->sampler = choose_sampler(options->sampler);
    setup->delay_ms = is_trial ? DELAY_UNTIL_ENABLED : 0;
    setup->live = &taker->stream;
    setup->quiet = setup->is_served = true;
    setup->drain_pause_ns = options->frequency <= SLOW_HZ ? SLOW_DRAIN_PAUSE_NS : 0;
    taker->target = target;
    taker->stems_hash = profile_target_hash_stems(target);
    int rc = profile_target_select(target, &setup->selection, &taker->stems, err);
    /* A cgroup that is yet to come will need the same rights as its CPUs. */
    if (rc == -EAGAIN && is_trial)
        setup->selection.has_cgroups = false;
    else
        TRY(rc);
    rc = recording_start(&taker->recording, setup, &(struct spawn_options){{-1, -1, -1}}, err);
    TRY(rc == RECORDING_INTERRUPTED ? error_set(err, EAGAIN, "tally was told to end") : rc);
    return profile_sums_init(&taker->sums, &taker->stream, target->finder, &taker->stems, err);
}

void profile_taker_free(struct profile_taker *taker)
{
    if (!taker)
        return;
    if (taker->recording.setup)
        recording_close(&taker->recording, NULL);
    profile_sums_fini(&taker->sums);
    vec_fini(&taker->stems);
    buf_fini(&taker->stream.bytes);
    setup_fini(&taker->setup);
    free(taker);
}

static int step(struct profile_taker *taker, struct tally_error *err)
{
    struct recording *recording = &taker->recording;
    /* Each new mapping causes a step, and each flush looks at every file that is held. */
    recording->flush_due = taker->flush_due;
    TRY(recording_step(recording, 0, err));
    if (recording->flush_due != taker->flush_due)
        taker->flush_due = clock_now() + FLUSH_NS;
    return profile_sums_read(&taker->sums, err);
}

/* Returns whether `fd` is readable. */
static bool sleep_until(const struct profile_taker *taker, int fd, uint64_t until)
{
    int own[2];
    recording_poll_fds(&taker->recording, own);
    struct pollfd fds[] = {{fd, POLLIN}, {own[0], POLLIN}, {own[1], POLLIN}};
    uint64_t now = clock_now();
    struct timespec left = ns_timespec(max_u64(min_u64(until, taker->flush_due), now) - now);
    return ppoll(fds, ARRAY_LEN(fds), &left, NULL) > 0 && fds[0].revents;
}

void profile_taker_idle(struct profile_taker *taker, int fd, uint64_t until)
{
    while (!taker->has_ended && clock_now() < until && !sleep_until(taker, fd, until))
        taker->has_ended = step(taker, NULL) < 0 || recording_is_over(&taker->recording);
}

bool profile_taker_was_signalled(const struct profile_taker *taker)
{
    return taker->recording.watch.signal;
}

bool profile_taker_can_go_on(const struct profile_taker *taker)
{
    const struct recorder *recorder = &taker->recording.recorder;
    return !taker->has_ended && !recorder->sink.lost && !recorder->sink.throttled &&
           !recorder->lost_sideband && !recorder->unfollowed &&
           taker->stems_hash == profile_target_hash_stems(taker->target);
}

static int sample_span(struct profile_taker *taker, struct tally_error *err)
{
    const struct recording *recording = &taker->recording;
    for (;;) {
        TRY(step(taker, err));
        uint64_t now = source_clock(taker->recording.source);
        if (now >= taker->sums.end || recording_is_over(recording))
            return 0;
        sleep_until(taker, -1, clock_now() + taker->sums.end - now);
    }
}

/* The recorder holds samples back until no earlier one can come from another CPU. */
static int await_last_samples(struct profile_taker *taker, struct tally_error *err)
{
    struct recording *recording = &taker->recording;
    while (!recording_is_over(recording) &&
           recording->recorder.ordering.complete_until < taker->sums.end) {
        sleep_until(taker, -1, clock_now() + LAST_SAMPLES_NS);
        TRY(step(taker, err));
    }
    taker->flush_due = 0;
    return recording_is_over(recording) ? 0 : step(taker, err);
}

/* The notes that the recording would end with now. They stay out of it, as their figures change. */
static struct notes closing_notes(struct recording *recording)
{
    struct notes own = recording->notes;
    recording->notes = (struct notes){0};
    recording->end = clock_now();
    advice_add_closing(recording);
    struct notes closing = recording->notes;
    recording->notes = own;
    return closing;
}

static uint64_t visible_ns(const struct profile_taker *taker)
{
    const struct perf_event_attr *attr = &taker->setup.events.items->attr.f;
    struct cpu_times used = taker->recording.attached.used;
    return (attr->exclude_user ? 0 : used.user_ns) + (attr->exclude_kernel ? 0 : used.system_ns);
}

/* A thread's timer first fires after it has run for a whole period on one CPU. */
static void note_unsampled_time(struct notes *notes, uint64_t sampled_ns, uint64_t used_ns)
{
    if (used_ns > 4 * FLUSH_NS && sampled_ns < used_ns / 10 * 7)
        notes_add(
            notes,
            "the samples stand for only about %.0f%% of the target's CPU time, since a thread "
            "that runs for less than a period gets none; raise -F, or profile its cgroup",
            percent_of(sampled_ns, used_ns));
}

/* The pause sampler must not hold the target between requests. */
static bool should_end(const struct profile_taker *taker)
{
    return recording_is_over(&taker->recording) || taker->setup.sampler_used == SAMPLER_PAUSE ||
           clock_now() - taker->recording.start >= OLDEST_NS ||
           taker->sums.seen.stacks.nodes.len > MOST_STACK_NODES;
}

int profile_taker_take(struct profile_taker *taker, uint64_t seconds, struct buf *out,
                       struct tally_error *err)
{
    struct recording *recording = &taker->recording;
    struct profile_sums *sums = &taker->sums;
    struct timespec unix_time;
    clock_gettime(CLOCK_REALTIME, &unix_time);
    uint64_t start = source_clock(taker->recording.source);
    uint64_t used_ns = visible_ns(taker);
    profile_sums_begin(sums, start, start + seconds * NS_PER_SEC);
    TRY(sample_span(taker, err));
    used_ns = visible_ns(taker) - used_ns;
    bool is_short = source_clock(taker->recording.source) < sums->end;
    TRY(should_end(taker) ? 0 : await_last_samples(taker, err));
    taker->has_ended = should_end(taker);
    sums->end = min_u64(sums->end, source_clock(taker->recording.source));
    if (taker->has_ended)
        TRY(recording_finish(recording, err) ?: profile_sums_read(sums, err));
    GUARD(notes_fini)
    struct notes notes = taker->has_ended ? (struct notes){0} : closing_notes(recording);
    if (is_short)
        notes_add(&notes, "the profile is shorter than was asked, since %s",
                  recording->watch.signal ? "tally was told to end" : "the target exited");
    if (taker->stems_hash != profile_target_hash_stems(taker->target))
        notes_add(&notes, "a cgroup that -G names without a wildcard was made or removed during "
                          "the profile; a new one is sampled from the next profile on");
    note_unsampled_time(&notes, sums->total.period, used_ns);
    struct served_profile served = {timespec_ns(unix_time),
                                    NS_PER_SEC / taker->setup.frequency_used};
    return profile_sums_write(sums, served, &notes, out, err);
}
