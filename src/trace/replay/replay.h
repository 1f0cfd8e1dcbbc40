/*
 * Any recording as a series of samples in the order of time, each with its thread and address space
 * as they then were. `report`, `script`, `diff` and `top` all start here. One thread at a time.
 */
#pragma once

#include "stacks/native/walk.h"
#include "trace/names/namer.h"
#include "trace/perfdata/order.h"
#include "trace/replay/filter.h"

#define NO_CPUS_ERROR "%.200s does not say on which CPU its samples were taken"
#define NO_CPUS_FIX "record with --sample-cpu, -a or -C"

struct replay_options {
    const char *input; /* "-" is standard input */
    /* If not 0, a non-blocking pipe to read in place of `input`, which then only names it. */
    int live_fd;
    struct name_options names;
    struct filter filter;
    uint64_t most_frames; /* of a profile's stacks, the innermost; 0 for all */
    bool progress;   /* draw a bar on stderr, if that is a terminal, once a second has passed */
    bool look_ahead; /* names are wanted at once, even those that the file brings later */
    /* If set, sees each timed record that is no sample, in its turn and after it has had its
     * effect. */
    void (*watch)(void *context, const struct perf_event_header *record, uint64_t time);
    void *context;
};

/* A sample. It borrows the replay's memory until the next one. */
struct replayed_sample {
    uint32_t event; /* in the reader's events */
    struct sample sample;
    struct thread *thread;
    uint16_t misc; /* of its record */
    bool in_kernel;
    enum stack_quality quality; /* of a copy of the stack, only after replay_stack() */
};

struct stack_frame {
    uint64_t addr; /* as recorded */
    bool in_kernel;
    bool after_call; /* a return address, so the call itself is one byte back */
};

struct replay {
    const struct replay_options *options;
    struct reader reader;
    struct order order;
    struct image_table images;
    struct process_table processes;
    struct namer *namer;
    struct notes notes; /* the recorder's and the reader's; whole only at the end */
    bool by_tally;
    uint64_t lost, throttled;
    uint64_t first_time, last_time; /* of the samples so far, whether filtered out or not */
    uint64_t filtered;              /* samples that the filter has kept back */
    /* For each event, the period of those that it kept back for their thread or their code. */
    VEC(uint64_t) hidden;
    const char *damage; /* at the end: a warning if the file was cut, else NULL */
    struct replay_state *state;
};

/* The options must outlast it. Call replay_close() even on failure. */
int replay_open(struct replay *replay, const struct replay_options *options,
                struct tally_error *err);
void replay_close(struct replay *replay);

/* Returns 1 with a sample, 0 at the end, -EAGAIN if a live pipe has no more yet, or an error. */
int replay_next(struct replay *replay, struct replayed_sample *hit, struct tally_error *err);

/*
 * The sample's frames, innermost first, unwound if the file holds a copy of the stack. A sample
 * with no stack has one frame, its own address; time off the CPU may have none.
 */
size_t replay_stack(struct replay *replay, struct replayed_sample *hit,
                    const struct stack_frame **stack);

/* The event's name as recorded, or else as perf would spell it. Never NULL. */
const char *replay_event_name(struct replay *replay, uint32_t index);
/* Takes the progress bar off the terminal, before something else is written there. */
void replay_hide_progress(struct replay *replay);
