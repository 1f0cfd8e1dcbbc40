tally_sampler_drain(3)

# NAME

tally_sampler_drain, tally_sampler_fd, tally_sampler_get_totals - take samples
and count those that were lost

# SYNOPSIS

```
#include <tally.h>

typedef int tally_sample_fn(const struct tally_sample *sample,
                            void *context);

int tally_sampler_drain(struct tally_sampler *sampler,
                        tally_sample_fn *visit, void *context);
int tally_sampler_fd(const struct tally_sampler *sampler);
int tally_sampler_get_totals(const struct tally_sampler *sampler,
                             struct tally_sampler_totals *totals);
```

# DESCRIPTION

*tally_sampler_drain*() calls _visit_ for each waiting sample, and does not
block. Samples are in order within each CPU; sort by _time_ns_ to order them
across CPUs. If _visit_ returns nonzero the drain ends, and the remaining
samples wait for the next call. One thread at a time may drain.

The sample and its frames are valid during the call of _visit_. Later releases
may add members at the end.

```
struct tally_sample {
    uint64_t ip;
    uint64_t time_ns;       /* CLOCK_MONOTONIC */
    uint64_t period;        /* the events that it stands for */
    uint64_t address;       /* with TALLY_SAMPLE_ADDRESS */
    const uint64_t *frames; /* with TALLY_SAMPLE_FRAMES; innermost first */
    uint32_t frame_count;
    uint32_t cpu;
    int32_t pid;
    int32_t tid;
    uint32_t in_kernel;
};
```

*tally_sampler_fd*() gives a file descriptor for *poll*(2), which becomes
readable when a ring buffer is half full. Do not read or close it. Drain once
more after stopping, to get the samples below that watermark.

*tally_sampler_get_totals*() fills _totals_. Set its _size_ first.

```
struct tally_sampler_totals {
    size_t size;        /* sizeof(struct tally_sampler_totals) */
    uint64_t samples;   /* delivered so far */
    uint64_t lost;      /* because a ring buffer was full */
    uint64_t throttled; /* times that the kernel paused the event */
    uint32_t lost_is_exact;
    uint32_t reserved;
};
```

_lost_is_exact_ is 0 before Linux 6.0, where a final loss may go unreported.

# RETURN VALUE

*tally_sampler_drain*() returns 0 or the nonzero result of _visit_; return a
positive value from _visit_ to distinguish it from an error.
*tally_sampler_fd*() returns the file descriptor, and
*tally_sampler_get_totals*() 0. The errors are:

*-EINVAL*
	A NULL argument, or an unset _size_.

*-EPERM*
	A forked child tried to drain.

# SEE ALSO

*libtally*(3), *tally_sampler_open*(3)
