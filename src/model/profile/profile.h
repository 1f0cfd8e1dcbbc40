/*
 * A recording's samples, summed by distinct stack. Memory grows with the stacks and not with the
 * samples. One thread at a time.
 */
#pragma once

#include <math.h>

#include "model/profile/locations.h"
#include "model/profile/stacks.h"
#include "trace/replay/replay.h"

#define NO_LOCATION UINT32_MAX

/* What a profile keeps. By default its stacks differ only by function and by thread name. */
enum {
    KEEP_THREADS = 1 << 0,      /* a root for each thread */
    KEEP_CPUS = 1 << 1,         /* a root for each CPU */
    KEEP_LINES = 1 << 2,        /* a location for each source line */
    KEEP_INLINED = 1 << 3,      /* inlined calls */
    KEEP_ADDRESSES = 1 << 4,    /* a location for each instruction, and the mappings */
    KEEP_SAMPLE_TIMES = 1 << 5, /* every sample with its time, so memory grows with the samples */
    KEEP_PARAMETERS = 1 << 6,   /* parameters and template arguments in names */
    KEEP_ONLY_LEAVES = 1 << 7,  /* no callers */
    KEEP_MANGLED = 1 << 8,
    KEEP_KERNEL_FOLDED = 1 << 9, /* one frame for the kernel's part of a stack */
    KEEP_FIRST_LINES = 1 << 10,  /* with KEEP_LINES, where each function begins */
    KEEP_OFFSETS = 1 << 11,      /* a location for each instruction of a binary; see offsets.h */
};

struct timed_sample {
    uint64_t time, period;
    uint32_t event, node;
};

struct event_total {
    const char *name;
    enum event_role role;
    bool is_time;    /* its periods are nanoseconds */
    bool is_bytes;   /* they are estimates of bytes */
    bool has_stacks; /* it was recorded with call chains */
    bool has_cpus;
    bool user_only; /* the kernel's share was not sampled */
    uint64_t samples, period;
    uint64_t qualities[STACK_QUALITIES];
    uint64_t hidden;       /* the period of samples that filters of threads and code dropped */
    uint64_t unnamed;      /* the part of `period` whose running function has no name */
    double period_squares; /* the sum of the squared periods, for noise.h */
    uint64_t steady;       /* samples that carry on a clock's run of ticks, for noise.h */
};

/* A zeroed struct is empty. */
struct profile {
    struct arena arena;
    unsigned keep;
    const char *input, *command, *host, *release, *arch; /* "" if the file does not say */
    uint32_t sampler;                                    /* for sampler_name() */
    string_vec header; /* the file's header, as "key : value" lines */
    VEC(struct event_total) events;
    struct location_table table;
    struct stack_table stacks;              /* its frames index the table's locations */
    VEC(struct timed_sample) timed_samples; /* sorted by time; see KEEP_SAMPLE_TIMES */
    VEC(uint32_t) pinned;                   /* nodes; they are updated when nodes move */
    uint64_t first_time, last_time;
    uint64_t qualities[STACK_QUALITIES]; /* of all events */
    uint64_t lost, throttled, filtered;
    size_t merged; /* how many recordings were merged into the one that the texts above describe */
    struct notes notes;
    VEC(struct merged_note) merged_notes; /* one for each note, after a merge */
    const char *damage; /* a warning if the file ended early; NULL if it did not */
};

static inline struct location_info profile_location(const struct profile *profile, uint32_t index)
{
    return location_describe(&profile->table, index);
}

/* The innermost location of a stack. */
static inline struct location_info profile_leaf(const struct profile *profile, uint32_t node)
{
    return profile_location(profile, profile->stacks.nodes.items[node].frame);
}

int profile_read(struct profile *profile, const struct replay_options *options, unsigned keep,
                 struct tally_error *err);
void profile_fini(struct profile *profile);
/*
 * Adds another profile's samples, pairing events and functions by name. Call profile_sort_by_time()
 * after the last merge.
 */
int profile_merge(struct profile *profile, const struct profile *other, struct tally_error *err);
void profile_sort_by_time(struct profile *profile);
/* Replaces each frame by its entry in the array, and merges the stacks that become equal. */
int profile_replace_locations(struct profile *profile, const uint32_t *replacements);
/* Drops the samples of every other event. */
void profile_keep_event(struct profile *profile, uint32_t event);
void event_total_clear(struct event_total *total);
void event_total_add(struct event_total *total, const struct event_total *part);
/* Adds the counts of stack qualities, and of lost, throttled and filtered samples. */
void profile_add_counts(struct profile *profile, const struct profile *other);

/* Whether its events are the parts of --wall, which are shown as one. */
bool profile_is_wall(const struct profile *profile);
/* Whether a view of the event `shown` includes the samples of `event`. */
bool profile_includes(const struct profile *profile, uint32_t shown, uint32_t event);
/* The first event at or after `from` that has samples, or events.len. --wall has only event 0. */
uint32_t profile_next_event(const struct profile *profile, uint32_t from);
/* The parts of --wall are all named "wall". */
const char *profile_event_name(const struct profile *profile, uint32_t event);

/* The totals that a view of the event shows. For --wall they are the sum of its parts. */
struct event_total profile_total(const struct profile *profile, uint32_t event);

/* A symbol's name as the profile's KEEP_ flags would have it. */
const char *profile_shown_name(const struct profile *profile, const char *symbol,
                               struct arena *arena);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* The smallest period that is at least this percentage of the whole. */
static inline uint64_t period_at_percent(uint64_t whole, double percent)
{
    double exact = (double)whole * percent / 100;
    return exact >= (double)whole ? whole : (uint64_t)ceil(exact);
}

/* Does the work of profile_read() in steps, for a profile that grows while it is shown. */
struct loader;

/* Call loader_free() even on failure. The options must outlast it. */
int loader_open(struct loader **loader, struct profile *profile,
                const struct replay_options *options, unsigned keep, struct tally_error *err);
/* Reads the samples that are ready. Returns 1 if more may come, 0 at the end, or an error. */
int loader_run(struct loader *loader, struct tally_error *err);
/* Drops the samples, stacks and totals so far. The indices of locations stay valid. */
void loader_drop_samples(struct loader *loader);
void loader_free(struct loader *loader);

/* These three are for a caller that reads the records itself, in place of loader_run(). */
struct replay *loader_replay(struct loader *loader);
/* Adds the sample's stack with no weight, and gives its index among the pinned nodes. */
int loader_pin(struct loader *loader, struct replayed_sample *sampled, uint32_t *pin);
/* Brings the profile's description, notes and names up to date. */
int loader_update(struct loader *loader, struct tally_error *err);
