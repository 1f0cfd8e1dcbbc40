/* SPDX-License-Identifier: MIT */
/*
 * libtally: counting and sampling with Linux's perf events. See libtally(3).
 *
 * There is nothing to initialise. A function that returns int returns 0 or a negative errno, and
 * leaves errno's own value unspecified. A struct that begins with `size` may grow: set `size` to
 * its sizeof, and leave what you do not need at 0.
 */
#ifndef TALLY_H
#define TALLY_H

#include <stddef.h>
#include <stdint.h>

/* noplt binds at load time; a lazy binding would be counted in the first span that is measured. */
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__)
#define TALLY_API __attribute__((visibility("default"), noplt))
#elif defined(__GNUC__)
#define TALLY_API __attribute__((visibility("default")))
#else
#define TALLY_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the library that is running, such as "0.1.0". */
TALLY_API const char *tally_version(void);

/* Why a call failed. The caller owns it, and there is nothing to free. It may be passed as NULL. */
struct tally_error {
    int code;   /* the errno, positive */
    int column; /* of the fault in the event list, from 1; 0 if the fault is not there */
    int length; /* of the faulty text */
    char message[500];
    char hint[512]; /* the smallest fix; may be empty */
};

/* Counting */

enum tally_state {
    TALLY_COUNTED,         /* exact */
    TALLY_ESTIMATED,       /* it shared its counter, and is scaled up to the whole time */
    TALLY_NEVER_SCHEDULED, /* from here on there is no figure: raw is 0 and value is NaN */
    TALLY_NOT_SUPPORTED,
    TALLY_NOT_PERMITTED
};

/* "counted", "estimated", "never-scheduled", "not-supported" or "not-permitted". */
TALLY_API const char *tally_state_name(enum tally_state state);

struct tally_value {
    uint64_t raw; /* as the kernel counted it */
    double value; /* scaled for multiplexing and to the event's unit; clocks are in nanoseconds */
    uint64_t time_enabled_ns;
    uint64_t time_running_ns;
    enum tally_state state;
    uint32_t reserved;
};

enum tally_target {
    TALLY_THIS_THREAD,
    TALLY_THIS_PROCESS, /* all its threads, and the tasks that they start */
    TALLY_PROCESS,      /* the same for `pid` */
    TALLY_THREAD,       /* the thread `pid` alone */
    TALLY_CPUS,         /* every task on `cpus` */
    TALLY_CGROUP        /* the tasks of `cgroup` on `cpus` */
};

enum tally_flag {
    TALLY_STOPPED = 1 << 0,      /* do not start until asked */
    TALLY_STRICT = 1 << 1,       /* fail if an event is missing or substituted */
    TALLY_NO_INHERIT = 1 << 2,   /* for a process: only the threads that it has now */
    TALLY_NO_USER_READS = 1 << 3 /* always read through the kernel */
};

struct tally_options {
    size_t size;
    enum tally_target target;
    uint32_t flags; /* enum tally_flag */
    int64_t pid;
    const char *cpus;   /* such as "0,2-3"; NULL for all */
    const char *cgroup; /* a name or a path */
    const char *filter; /* for the list's tracepoints */
};

struct tally_counters;

/*
 * Opens a list such as "cycles:u,page-faults". With NULL options it counts the calling thread from
 * now on. An event that this machine or user cannot count is no error: its values say so.
 */
TALLY_API int tally_counters_open(const char *events, const struct tally_options *options,
                                  struct tally_counters **counters, struct tally_error *error);
TALLY_API int tally_counters_close(struct tally_counters *counters);

/* The number of values that a read gives. A glob can make it more than the list has names. */
TALLY_API size_t tally_counters_size(const struct tally_counters *counters);

TALLY_API int tally_counters_start(struct tally_counters *counters);
TALLY_API int tally_counters_stop(struct tally_counters *counters);
TALLY_API int tally_counters_reset(struct tally_counters *counters);

/*
 * The counts since the start or the last reset. It takes no lock and allocates nothing, and any
 * thread or forked child may call it. -ENOSPC if `count` is below tally_counters_size().
 */
TALLY_API int tally_counters_read(const struct tally_counters *counters, struct tally_value *values,
                                  size_t count);

/* The difference of two reads, scaled by that span's own times. `change` may be an input. */
TALLY_API int tally_counters_diff(const struct tally_counters *counters,
                                  const struct tally_value *before, const struct tally_value *after,
                                  struct tally_value *change, size_t count);

enum tally_read_path {
    TALLY_READ_KERNEL, /* read() */
    TALLY_READ_USER,   /* rdpmc or mrs, with no system call */
    TALLY_READ_MIXED   /* hardware events in user space, the others through the kernel */
};

/* How a read by the calling thread would be made at this moment. */
TALLY_API enum tally_read_path tally_counters_read_path(const struct tally_counters *counters);

struct tally_event_info {
    size_t size;
    const char *name;  /* these three live as long as the counters */
    const char *unit;  /* "" for a plain count */
    const char *scope; /* "task", "cpu" or "cgroup" */
    enum tally_state state;
    uint32_t reserved;
    char reason[512]; /* why there is no figure, and the fix; else empty */
    char note[512];   /* how the figure differs from what was asked; else empty */
};

TALLY_API int tally_counters_describe(const struct tally_counters *counters, size_t index,
                                      struct tally_event_info *info);
/* What a user should be told beside the figures, a line each; NULL after the last. */
TALLY_API const char *tally_counters_note(const struct tally_counters *counters, size_t index);

/* Sampling */

enum tally_sample_field {
    TALLY_SAMPLE_FRAMES = 1 << 0, /* the call chain, by frame pointer */
    TALLY_SAMPLE_ADDRESS = 1 << 1 /* the data address, for events that have one */
};

struct tally_sampling {
    size_t size;
    uint64_t period;    /* a sample every so many events */
    uint64_t frequency; /* or so many samples a second; with neither, 999 */
    uint32_t fields;    /* enum tally_sample_field */
    uint32_t pages;     /* of each ring: a power of two; 0 for 64, or what the budget allows */
};

/* Valid during the callback. Later versions may add members at the end. */
struct tally_sample {
    uint64_t ip;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t period;  /* the events that it stands for */
    uint64_t address;
    const uint64_t *frames; /* innermost first */
    uint32_t frame_count;
    uint32_t cpu;
    int32_t pid;
    int32_t tid;
    uint32_t in_kernel;
};

struct tally_sampler_totals {
    size_t size;
    uint64_t samples;       /* delivered so far */
    uint64_t lost;          /* because a ring was full */
    uint64_t throttled;     /* times that the kernel paused the event for sampling too fast */
    uint32_t lost_is_exact; /* 0 before Linux 6.0, where a final loss may go unreported */
    uint32_t reserved;
};

struct tally_sampler;

/* A nonzero result ends the drain, which returns it; the remaining samples wait for the next. */
typedef int tally_sample_fn(const struct tally_sample *sample, void *context);

/* Samples one event. An event that cannot be sampled is an error. */
TALLY_API int tally_sampler_open(const char *event, const struct tally_options *options,
                                 const struct tally_sampling *sampling,
                                 struct tally_sampler **sampler, struct tally_error *error);
TALLY_API int tally_sampler_close(struct tally_sampler *sampler);
TALLY_API int tally_sampler_start(struct tally_sampler *sampler);
TALLY_API int tally_sampler_stop(struct tally_sampler *sampler);
/* A descriptor for poll(), readable when a ring is half full. It stays the sampler's. */
TALLY_API int tally_sampler_fd(const struct tally_sampler *sampler);
/* Calls `visit` for each waiting sample, in order for each CPU. One thread at a time. */
TALLY_API int tally_sampler_drain(struct tally_sampler *sampler, tally_sample_fn *visit,
                                  void *context);
TALLY_API int tally_sampler_get_totals(const struct tally_sampler *sampler,
                                       struct tally_sampler_totals *totals);
/* As tally_counters_note(). */
TALLY_API const char *tally_sampler_note(const struct tally_sampler *sampler, size_t index);

/* Regions. They count the events in TALLY_EVENTS, and report at exit to TALLY_OUTPUT or stderr. */

TALLY_API int tally_region_begin(const char *name);
/* -EINVAL, with nothing changed, unless `name` is this thread's innermost open region. */
TALLY_API int tally_region_end(const char *name);
/* Reports now: as JSON to the file at `path`, or with NULL as at exit. */
TALLY_API int tally_region_report(const char *path, struct tally_error *error);

#ifdef __cplusplus
}
#endif

#define TALLY_PASTE_(a, b) a##b
#define TALLY_UNIQUE_(line) TALLY_PASTE_(tally_scope_, line)

#ifdef TALLY_DISABLE

/* The names are not evaluated, and the program needs no library. */
static inline int tally_nothing_(void)
{
    return 0;
}

#define tally_region_begin(name) ((void)sizeof(name), tally_nothing_())
#define tally_region_end(name) ((void)sizeof(name), tally_nothing_())
#define tally_region_report(path, error) ((void)sizeof(path), (void)sizeof(error), tally_nothing_())

#endif

/* TALLY_REGION(name); makes a region of the rest of the block. `name` must last that long. */
#if defined(TALLY_DISABLE)
#define TALLY_REGION(name) ((void)sizeof(name))
#elif defined(__cplusplus)
#define TALLY_REGION(name) const ::tally::region TALLY_UNIQUE_(__COUNTER__)(name)
#elif defined(__GNUC__)

static inline const char *tally_scope_begin_(const char *name)
{
    return tally_region_begin(name) == 0 ? name : NULL;
}

static inline void tally_scope_end_(const char *const *name)
{
    if (*name)
        tally_region_end(*name);
}

#define TALLY_REGION(name)                       \
    const char *const TALLY_UNIQUE_(__COUNTER__) \
        __attribute__((cleanup(tally_scope_end_), unused)) = tally_scope_begin_(name)
#endif

#ifdef __cplusplus
namespace tally
{
/* Two namespaces, so that files built with and without TALLY_DISABLE can be linked together. */
#ifdef TALLY_DISABLE
inline namespace disabled
#else
inline namespace enabled
#endif
{

/* A region that lasts as long as the object. `name` must last that long too. */
class region
{
  public:
    explicit region(const char *name) noexcept
        : name_(tally_region_begin(name) == 0 ? name : nullptr)
    {
    }

    ~region()
    {
        if (name_)
            tally_region_end(name_);
    }

    region(const region &) = delete;
    region &operator=(const region &) = delete;

  private:
    const char *name_;
};

} // namespace enabled
} // namespace tally
#endif

#endif
