tally_sampler_open(3)

# NAME

tally_sampler_open, tally_sampler_close, tally_sampler_start, tally_sampler_stop,
tally_sampler_note - open and control a sampled event

# SYNOPSIS

```
#include <tally.h>

int tally_sampler_open(const char *event,
                       const struct tally_options *options,
                       const struct tally_sampling *sampling,
                       struct tally_sampler **sampler,
                       struct tally_error *error);
int tally_sampler_close(struct tally_sampler *sampler);
int tally_sampler_start(struct tally_sampler *sampler);
int tally_sampler_stop(struct tally_sampler *sampler);
const char *tally_sampler_note(const struct tally_sampler *sampler,
                               size_t index);
```

# DESCRIPTION

*tally_sampler_open*() has the kernel record samples of one event in ring
buffers, where they wait for *tally_sampler_drain*(3). No signal is sent.
_options_ are those of *tally_counters_open*(3). Unlike with counters, an event
that is unavailable is an error.

```
struct tally_sampling {
    size_t size;        /* sizeof(struct tally_sampling) */
    uint64_t period;    /* a sample every so many events */
    uint64_t frequency; /* or so many samples a second */
    uint32_t fields;
    uint32_t pages;     /* of each ring: a power of two */
};
```

_sampling_ may be NULL. With neither a _period_ nor a _frequency_, the event's
own period= or freq= term applies, or else 999 samples per second. A frequency
above kernel.perf_event_max_sample_rate is lowered to it, and a clock's period
below 10000 ns is raised to that, each with a note.

_fields_ adds data to each sample. *TALLY_SAMPLE_FRAMES* adds the call chain,
which follows frame pointers. *TALLY_SAMPLE_ADDRESS* adds the data address, for
events that have one.

With _pages_ 0, a ring buffer has 64 pages. Ring buffers shrink to fit the limit
on locked memory.

*tally_sampler_stop*() pauses sampling and *tally_sampler_start*() resumes it.
Samples that are waiting stay.

*tally_sampler_note*() returns the note at _index_, counting from 0. Show these
notes to the user with the samples. They are valid until the sampler is closed.

*tally_sampler_close*() frees the sampler with any waiting samples, and accepts
NULL. A forked child may close a sampler, but not start, stop or drain it.

# RETURN VALUE

*tally_sampler_note*() returns NULL after the last line. The others return 0, an
error of *tally_counters_open*(3), or:

*-EINVAL*
	Not exactly one event, both a period and a frequency, an unknown field, or a
	_pages_ that is not a power of two or is above 262,144.

*-EOPNOTSUPP*
	The event is not supported here, or can be counted but not sampled.

*-EACCES*
	This user may not sample it.

*-EPERM*
	Not even the smallest ring buffers can be locked, or the caller is a forked
	child.

# SEE ALSO

*libtally*(3), *tally_sampler_drain*(3)
