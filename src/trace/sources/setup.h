/* What `record` or `top` is asked to sample, and the events and ring sizes that follow from it. */
#pragma once

#include "lib/counter/notes.h"
#include "target/selection/selection.h"
#include "trace/perfdata/format.h"
#include "trace/sources/hardware.h"
#include "trace/sources/wakeups.h"

enum stack_method {
    STACKS_UNWOUND,
    STACKS_BY_FRAME_POINTER,
    STACKS_NONE,
    STACKS_BY_BRANCHES, /* --call-graph lbr */
};

#define NO_EVENT UINT32_MAX

/*
 * A BPF program of the command's own, which decides when a sample is taken and gives it raw data.
 * The setup's one event must then be FED_EVENT. Its samples are of the user's code.
 */
struct sample_feeder {
    /* Gives it the event that it writes to on that CPU. */
    int (*connect)(struct sample_feeder *feeder, int cpu, int fd);
    /* Comes after those. A command is `child`, which waits before its exec. */
    int (*start)(struct sample_feeder *feeder, const struct target *target, pid_t child,
                 struct tally_error *err);
};

#define FED_EVENT "software/config=10,period=1,name=bpf-output/"

/* How a recording is divided among files, and how much of it is kept. 0 turns each off. */
struct output_policy {
    bool switches; /* at SIGUSR2, and at the next two */
    uint64_t switch_bytes, switch_ns;
    uint64_t most_files;
    uint64_t most_bytes; /* of one file */
    bool overwrites;     /* a file gets only the last part of its time */
    bool stamps_names;   /* a finished file gets the time in its name */
};

/* What is recorded of the tasks that run already, as perf's --synth has it. */
enum synthesis {
    SYNTHESIZE_ALL,
    SYNTHESIZE_NAMES,
    SYNTHESIZE_NOTHING,
};

struct setup {
    struct selection selection;
    char *const *command_line;
    const char *control;
    int64_t delay_ms;

    /* Sampling. */
    uint64_t frequency, period;
    uint64_t default_frequency; /* 0 for tally's own */
    size_t pages, stack_bytes;  /* 0 until they are chosen, unless the user chose */
    uint64_t drain_pause_ns;    /* for a low rate, the rest after a drain with records; else 0 */
    struct hardware_request hardware;
    struct sample_feeder *feeder; /* may be NULL */
    enum sampler sampler;
    enum synthesis synthesis;
    bool wall, alloc, addresses, cpus;
    bool switch_events, thread_counts; /* the records of context switches, and of counts at exit */
    bool without_wakeups;              /* --wall need not say who ended a wait */
    bool strict_frequency;             /* fail where it would be lowered */

    /* Stacks. */
    uint64_t max_stack; /* in frames; 0 for no limit */
    enum stack_method stacks;
    unsigned stack_levels; /* MOD_USER or MOD_KERNEL for only those frames; else 0 or both */
    bool stacks_chosen;    /* by --call-graph */
    bool stacks_by_term;   /* only the events whose terms ask for them get them */

    /* Output. */
    bool quiet;
    bool is_fixed;  /* the command has no flag for a rate or for Python's sampler: advise neither */
    bool is_served; /* the command has -F and --sampler, and no other flag to advise */
    bool catches_request; /* SIGUSR2 must not end tally */
    int output_fd;        /* if not 0, an empty file that takes the place of `output` */
    const char *output;
    struct record_stream *live; /* if set, the recording goes there and not to `output` */
    const char *waiting_name;   /* of the event for time spent waiting; NULL for tally's own */
    uint64_t compression;       /* zstd's level, or 0 */
    struct output_policy policy;
    void (*announce_file)(const char *path, uint64_t samples); /* after a switch; may be NULL */

    /* What follows from the above. */
    size_t pages_wanted;               /* before any lack of locked memory */
    struct extra_event sideband_event; /* a dummy that gets the records of mappings and tasks */
    uint32_t sideband, switches;       /* series of tally's own; NO_SERIES if there is none */
    struct wakeup_events wakeups;
    bool has_wakeups; /* known once the events are open */
    VEC(struct file_event) events;
    uint32_t *event_of_series;
    uint32_t waiting; /* the event for time spent waiting; the next is for being preempted */
    uint64_t frequency_used;
    enum sampler sampler_used;
    bool perf_is_refused;  /* for any event; known only with SAMPLER_AUTO */
    bool may_pause_python; /* if BPF fails and the target is Python; no option rules that out */
    bool pages_chosen;     /* by the user */
    bool stack_chosen, stack_lowered; /* the user gave a size; it was cut to fit a ring */
};

/* Whether the target is whole CPUs, and all of them. */
static inline bool setup_has_every_task(const struct setup *setup)
{
    const struct selection *selection = &setup->selection;
    return selection->plan.target.kind == TARGET_CPUS && !selection->plan.target.cpus &&
           !selection->has_cgroups && !selection->each_cgroup;
}

/* The bytes in a ring of samples that wake its reader. */
static inline uint32_t setup_watermark(const struct setup *setup, size_t usual)
{
    return setup->drain_pause_ns ? 1 : (uint32_t)usual;
}

/* Whether its samples are the hits of a probe, with a payload and no stack. */
static inline bool series_fetches(const struct series *series)
{
    return series->part && series->part->probe && series->part->probe->fetch;
}

static inline bool series_is_wakeup(const struct setup *setup, const struct series *series)
{
    return wakeup_event_of(&setup->wakeups, series) != WAKEUP_EVENTS;
}

/* Whether its samples are written with call stacks. */
bool setup_wants_stacks(const struct setup *setup, const struct series *series);

/* What the rings of all the CPUs hold, at the size that the user or tally has asked for. */
uint64_t setup_ring_bytes(const struct setup *setup);

void setup_init(struct setup *setup);
void setup_fini(struct setup *setup);
/* Makes the plan, with every attr ready for sampling. */
int setup_plan(struct setup *setup, struct notes *notes, struct tally_error *err);
/* Adapts the attrs to rings of that size. Open the events after it. */
void setup_fit_rings(struct setup *setup, size_t pages);
/* Undoes what a failed attempt to open the events has left in the plan. */
void setup_forget_refusals(struct setup *setup);
/* Once the events are open: describes them for the file, or says why there is nothing to record. */
int setup_describe(struct setup *setup, struct notes *notes, struct tally_error *err);
