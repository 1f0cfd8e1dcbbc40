/*
 * One recording from start to end: the workload, signals, --control, the recorder and its output.
 * The caller owns the loop, so it can do other work between steps:
 *
 *     recording_start(), recording_step() until recording_is_over(), recording_finish(),
 *     recording_close()
 */
#pragma once

#include "target/launch/control.h"
#include "target/launch/watch.h"
#include "trace/recorder/attached_time.h"
#include "trace/recorder/recording_output.h"

enum {
    RECORDING_INTERRUPTED = 1
};

/* It points into itself, so it must not be moved. */
struct recording {
    struct setup *setup;
    struct notes notes;
    struct signals signals;
    struct control control;
    struct writer writer;
    struct child child;
    pid_t probe_cleaner;
    struct sample_source *source;
    struct recorder recorder;
    struct recording_output output;
    struct watch watch;
    struct attached_time attached;
    uint64_t start, end, flush_due, enable_due;
    bool has_stepped;
    int wait_failure; /* the errno of a failed step */
    int status;       /* what tally should exit with */
};

/*
 * Opens the events and starts the command, if any. Returns RECORDING_INTERRUPTED if a signal to
 * stop came first; nothing has then run or been replaced. Call recording_close() in every case.
 */
int recording_start(struct recording *recording, struct setup *setup,
                    const struct spawn_options *spawn, struct tally_error *err);
/* Sleeps until there is work or until the time `until`, and does the work. 0 does not sleep. */
int recording_step(struct recording *recording, uint64_t until, struct tally_error *err);
/* Sends the command SIGTERM, once. The recording ends when it exits, or at once without one. */
void recording_stop(struct recording *recording);
/* Writes the rest and the closing notes. After a failed step it first waits for the command. */
int recording_finish(struct recording *recording, struct tally_error *err);
/* Steps until the recording is over, and finishes it. */
int recording_complete(struct recording *recording, struct tally_error *err);
/* Does all of the above, for a caller with no other work. `end` is set if the workload has run. */
int recording_run(struct recording *recording, struct setup *setup, struct tally_error *err);
/* Fails if the output could not be written. */
int recording_close(struct recording *recording, struct tally_error *err);

static inline bool recording_is_over(const struct recording *recording)
{
    return recording->watch.done;
}

static inline uint64_t recording_due(const struct recording *recording)
{
    return min_u64(
        min_u64(recording->flush_due, recording->enable_due),
        min_u64(recording->recorder.wall.poll_due, recording_output_due(&recording->output)));
}

/* For a caller that sleeps by itself: a step is due when either is readable, or at that time. */
static inline uint64_t recording_poll_fds(const struct recording *recording, int fds[2])
{
    fds[0] = recording->signals.fd;
    fds[1] = recording->source->queue.ready;
    return recording_due(recording);
}
