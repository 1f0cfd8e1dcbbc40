/*
 * Reads any recording as a stream of typed records in time order, each with its thread and address
 * space as they were then. The differences between recorders (perf, simpleperf, tally) end here.
 * Every command that shows samples starts from this stream. One thread at a time; the replay
 * reads ahead in a thread of its own.
 */
#pragma once

#include "stacks/frame.h"
#include "trace/perfdata/sideband.h"
#include "trace/perfdata/tracepoints.h"
#include "trace/replay/filter.h"
#include "trace/symbolizer/symbolizer.h"

#define NO_CPUS_ERROR "%.200s does not say on which CPU its samples were taken"
#define NO_CPUS_FIX "record with --sample-cpu, -a or -C"

enum replay_kind {
    REPLAY_SAMPLE = 1 << 0,
    REPLAY_WAKEUP = 1 << 1, /* a sample of sched_waking, sched_wakeup or sched_wakeup_new */
    REPLAY_SWITCH = 1 << 2, /* a switch record, or a sample of sched_switch */
    REPLAY_TASK = 1 << 3,   /* a fork, an exit or a new name */
    REPLAY_MAPPING = 1 << 4,
    REPLAY_LOSS = 1 << 5,
    REPLAY_SECTION =
        1 << 6, /* one of perfdata/waits.h; it has no time or thread, and comes early */
};

struct replay_options {
    const char *input; /* "-" is standard input */
    /* If set, a recorder in this process fills it, and `input` is only its name in messages. */
    struct record_stream *live;
    unsigned kinds; /* the kinds of record that are wanted besides samples */
    struct symbolizer_options names;
    struct filter filter; /* applies to samples and wake-ups */
    uint64_t max_frames;  /* of a profile's stacks, the innermost; 0 for all */
    bool progress;        /* draw a bar on stderr, if that is a terminal, after a second */
    bool finds_steady;    /* set each sample's `is_steady` */
    bool hints_at_inline; /* add a note if the hottest functions are mostly inlined code */
    bool shows_plumbing;  /* replay_stack() keeps the frames of interpreters and virtual machines */
    bool keeps_spans_whole; /* a filter on time takes a wait by its end, and does not cut it */
    bool look_ahead;        /* read the stored symbols first, so that no name arrives late */
    bool as_perf;           /* where tally's text and perf's differ, views write perf's */
    int fd;                 /* if not 0, this is read, and `input` is only its name */
};

struct replayed_sample {
    uint32_t event; /* an index in the reader's events */
    struct sample sample;
    struct thread *thread;
    uint16_t misc; /* of its record's header */
    bool in_kernel;
    bool is_steady; /* it is the next tick of a clock that has sampled its thread without a gap */
    enum stack_quality quality; /* final only once its stack has been asked for */
};

struct wakeup {
    pid_t tid;           /* of the thread that was woken */
    bool from_interrupt; /* so the sample's thread was only a bystander */
};

struct replayed_section {
    uint32_t kind;
    struct cursor payload;
};

/* It borrows the replay's memory until the next call of replay_next(). */
struct replayed_record {
    enum replay_kind kind;
    /* Every kind has the event, thread and misc here, and the sample's time, cpu, pid and tid. The
     * thread of a task or mapping record is the one that it is about. */
    struct replayed_sample at;
    union {
        struct wakeup wakeup;
        struct context_switch context_switch;
        struct sideband sideband; /* REPLAY_TASK and REPLAY_MAPPING; it has been applied */
        uint64_t lost;            /* records */
        struct replayed_section section;
    };
};

struct replay {
    const struct replay_options *options;
    struct perfdata_reader reader;
    struct image_table images;
    struct process_table processes;
    struct symbolizer *symbolizer;
    struct notes notes; /* the recorder's and the reader's; complete only at the end */
    uint64_t lost, throttled;
    uint32_t sampler;        /* an enum sampler, or a number from a later version */
    uint64_t kernel_changes; /* grows whenever a kernel address may get another name */
    uint64_t first_time,
        last_time;     /* of the samples so far, filtered or not; a wait counts whole */
    uint64_t filtered; /* samples that the filter has dropped */
    /* For each event, the period of the samples that were dropped for their thread or code. */
    VEC(uint64_t) hidden;
    bool has_folded;    /* replay_stack() has dropped some plumbing */
    const char *damage; /* at the end: a warning if the file was cut, else NULL */
    struct replay_state *state;
};

/* The options must outlast the replay. Call replay_close() even on failure. */
int replay_open(struct replay *replay, const struct replay_options *options,
                struct tally_error *err);
void replay_close(struct replay *replay);

/* Returns 1 with a record, 0 at the end, -EAGAIN if a live input has no more yet, or an error. */
int replay_next(struct replay *replay, struct replayed_record *record, struct tally_error *err);
/*
 * In place of replay_next(): every record as the file has it, in the file's order. None takes
 * effect, except on the events and their names. Returns 1, 0 at the end, or an error.
 */
int replay_next_raw(struct replay *replay, const struct perf_event_header **record,
                    struct tally_error *err);
/*
 * Fails if memory or descriptors ran out, or a disk failed, while symbols were looked up: a missing
 * name is then no proof that there is none. Call it after the last look-up.
 */
int replay_check(struct replay *replay, struct tally_error *err);

/*
 * The sample's call chain as it was recorded, innermost first, unwound if the file holds a copy of
 * the stack. A sample without one has a single frame; time off the CPU may have none. The frames
 * last until the next call.
 */
size_t replay_chain(struct replay *replay, struct replayed_sample *sampled,
                    const struct stack_frame **frames);
/*
 * The same, but the first frame is the sampled instruction, which a chain may have skidded past.
 * A stack with a runtime's frames loses that runtime's plumbing, and may begin with such a frame.
 */
size_t replay_stack(struct replay *replay, struct replayed_sample *sampled,
                    const struct stack_frame **frames);
/* The first frame of replay_stack(), usually without the cost of the others. */
struct stack_frame replay_leaf(struct replay *replay, const struct replayed_sample *sampled);
/*
 * Guesses the process and the address of a sample that will come soon, so that the caller can
 * prefetch for it. False if there is no guess.
 */
bool replay_upcoming(const struct replay *replay, const struct process **process,
                     struct stack_frame *leaf);
/* Returns once the replay's thread is idle, which it stays until replay_next(). Call it to fork. */
void replay_pause(struct replay *replay);

/* The tracepoint formats that the recording has brought so far; NULL without memory. */
const struct tracepoints *replay_tracepoints(struct replay *replay);
/* The event's name as recorded, or else as perf would spell it. Never NULL. */
static inline const char *replay_event_name(struct replay *replay, uint32_t index)
{
    return reader_event_name(&replay->reader, index);
}

/* Takes the progress bar off the terminal, before something else is written there. */
void replay_hide_progress(struct replay *replay);
